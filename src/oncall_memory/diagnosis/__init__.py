"""From a report to an answer. `pipeline.py` reads from top to bottom as the whole path."""
