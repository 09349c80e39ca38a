"""The estimators, and the steps that they share."""
