"""Builds the prompt and the answer from past incidents, and checks a model's reply."""
