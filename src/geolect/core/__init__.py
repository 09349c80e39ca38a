"""What all methods share: posts, distributions, decisions, results and the model file."""
