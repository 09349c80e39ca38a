"""Locality-adapted kernel densities, with bigrams chosen by their spatial patterns."""
