"""Judges language with no model: the same failure, cause or remedy."""
