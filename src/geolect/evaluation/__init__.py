"""Metrics, splits, comparison and tuning."""
