"""The built-in model, which needs no training: it locates the place that a text names."""
