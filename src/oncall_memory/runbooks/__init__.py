"""Imports, stores and searches runbooks: a team's written steps for known failures."""
