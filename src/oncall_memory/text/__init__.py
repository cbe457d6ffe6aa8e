"""Words, logs and tables as plain data."""
