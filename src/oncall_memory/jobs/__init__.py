"""The job engine, on DBOS."""
