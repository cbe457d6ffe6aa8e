"""Controlled tests of whether memory helps."""
