"""The ledger: incident records, their revisions, timelines and search."""
