"""Wiring, embedded services and background jobs."""
