"""Fits the weights of `matching.failures`, and measures them on organisations left out."""
