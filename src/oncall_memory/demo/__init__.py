"""A fictional history, and the check of a model against it."""
