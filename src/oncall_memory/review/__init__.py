"""A person's review of the findings that were read from write-ups."""
