"""Starts and supervises a home's own Postgres and Hindsight."""
