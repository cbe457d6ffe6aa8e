"""Reads spreadsheets and ticket tools' CSV files as records."""
