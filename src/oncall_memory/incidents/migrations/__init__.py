"""Numbered changes to the ledger's tables, applied at start."""
