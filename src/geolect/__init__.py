"""Learn from geotagged text, then locate posts and authors from text alone."""
