"""Places on the sphere: distances, grids, sites, regions and town names."""
