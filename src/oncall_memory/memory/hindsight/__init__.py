"""Hindsight, the memory engine."""
