"""Document memory, which knows nothing of incidents."""
