"""The estimators: their base classes, the registry, and a folder for each family."""
