"""Reads files into the ledger, and exports it."""
