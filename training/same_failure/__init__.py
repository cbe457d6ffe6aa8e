"""Fits the weights of `matching.same_failure`, and measures them on organisations left out."""
