"""Whether a post is from the area that a model was trained on. See docs/uncertainty.md."""
