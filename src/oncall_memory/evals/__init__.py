"""Measures whether memory helps."""
