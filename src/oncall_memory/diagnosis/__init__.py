"""From what was seen to a checked recommendation, a step a file."""
