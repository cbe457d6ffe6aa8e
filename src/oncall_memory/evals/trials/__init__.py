"""Puts any agent on trial with and without memory."""
