"""Numbered changes to the ledger's tables, applied at start."""

__all__: list[str] = []
