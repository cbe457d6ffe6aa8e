"""Announces alerts in Slack, and works incidents in its threads."""
