"""The places that a connector can follow, one module each."""
