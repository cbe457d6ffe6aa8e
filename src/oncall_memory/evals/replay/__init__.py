"""Replays a history, answering each incident with and without the earlier ones."""
