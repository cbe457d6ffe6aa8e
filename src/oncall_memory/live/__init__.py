"""Handles an ongoing incident, from its first note to its resolution and postmortem draft."""
