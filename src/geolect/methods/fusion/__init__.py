"""Fusion, the default method. docs/fusion.md explains it."""
