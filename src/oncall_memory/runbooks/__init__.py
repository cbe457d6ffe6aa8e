"""The team's own steps for a known failure."""
