"""Keeps memory current from git, Confluence, Jira and GitHub."""
