"""Work that goes on beside requests: feeding Hindsight, following the ledger, and jobs."""
