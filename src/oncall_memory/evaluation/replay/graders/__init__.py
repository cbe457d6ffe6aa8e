"""Four ways to decide whether a saved answer is correct."""
