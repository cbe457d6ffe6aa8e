"""Readers and writers for other tools' formats."""

__all__: list[str] = []
