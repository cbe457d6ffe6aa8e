"""Finds and grades precedents, from Hindsight and from the word and vector indexes."""
