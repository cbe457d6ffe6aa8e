"""Builds the prompt and the answer from precedents, and checks a model's claims."""
