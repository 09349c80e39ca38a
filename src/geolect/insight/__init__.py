"""What a model can say besides points: why, which terms are local, and counts per area."""
