"""Computes and words a replay's report."""
