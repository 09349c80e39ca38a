"""Sources of evidence. `evidence.Source` is their interface."""
