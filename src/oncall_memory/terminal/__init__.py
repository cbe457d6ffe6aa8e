"""Writes text, progress and logs to a terminal."""
