"""Words, log digests and failure signatures."""
