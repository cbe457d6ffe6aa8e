"""The regression check: presets run through compare, against a saved baseline."""
