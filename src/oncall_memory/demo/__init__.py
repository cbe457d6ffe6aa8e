"""A fictional incident history for the demo, and a test of a model against it."""
