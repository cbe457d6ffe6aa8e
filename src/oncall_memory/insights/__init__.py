"""Analyses all past incidents: recurring failures, their cost, and open action items."""
