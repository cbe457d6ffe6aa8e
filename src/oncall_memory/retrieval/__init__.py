"""Finds and grades past incidents like a new report, using Hindsight and local indexes."""
