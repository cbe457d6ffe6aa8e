"""Picks a write-up's sentences that state its cause, its fix and what failed."""
