"""Imports incidents and runbooks from git, Confluence, Jira and GitHub on a schedule."""
