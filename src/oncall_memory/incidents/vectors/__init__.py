"""A cache of the embeddings of each incident's passages."""

from oncall_memory.incidents.vectors.store import StoredVectors

__all__ = ["StoredVectors"]
