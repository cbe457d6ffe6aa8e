"""
How alike records are in symptoms and cause, by TF-IDF cosine.

The product's own recall is not used for this: it would choose the cases that then test it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from oncall_memory.incidents import Incident

_CHARACTERS = 4_000  # of each field; more changes little and costs much
_BLOCK = 250  # rows compared at a time, to bound memory


class Likeness:
    def __init__(self, items: Sequence[Sequence[Incident]]) -> None:
        """Each item is one or more records, read as one text."""
        from sklearn.feature_extraction.text import TfidfVectorizer

        # The filler keeps the vocabulary from being empty, and matches nothing.
        texts = [*(" ".join(map(_text, item)) for item in items), "filler"]
        vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words="english")
        self._vectors = vectorizer.fit_transform(texts)[:-1]

    def to_others(self, rows: Sequence[int]) -> Iterator[Any]:
        """For each of these items, an array of its likeness to every item, with 0 for itself."""
        for start in range(0, len(rows), _BLOCK):
            chosen = list(rows[start : start + _BLOCK])
            block = (self._vectors[chosen] @ self._vectors.T).toarray()
            block[range(len(chosen)), chosen] = 0
            yield from block


def _text(incident: Incident) -> str:
    cause = incident.root_cause or incident.narrative or ""
    parts = (incident.title, incident.description, " ".join(incident.symptoms), cause)
    return " ".join(part[:_CHARACTERS] for part in parts)
