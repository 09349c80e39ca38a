"""From texts to tokens, and from tokens to counts of features."""
