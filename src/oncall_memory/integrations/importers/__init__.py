"""Readers that turn a team's files into incident records. They store nothing."""
