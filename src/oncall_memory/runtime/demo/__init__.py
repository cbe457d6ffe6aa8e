"""The sample history that the demo serves."""
