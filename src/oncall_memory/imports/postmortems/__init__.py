"""Reads a postmortem's Markdown as a record."""
