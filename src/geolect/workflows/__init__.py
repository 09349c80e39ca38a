"""Whole jobs, from batches of posts to tables."""
