"""Starts and supervises the embedded Postgres and Hindsight servers of a data folder."""
