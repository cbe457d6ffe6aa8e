"""Decides whether texts describe the same failure, cause or remedy, without a language model."""
