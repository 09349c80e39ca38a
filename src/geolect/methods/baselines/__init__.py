"""The baselines of the LocKDE paper."""
