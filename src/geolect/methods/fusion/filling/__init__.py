"""Filling one file: Fusion with the further sources that only the file at hand can give."""
