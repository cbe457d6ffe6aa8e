"""How like the rest of a history each event is."""

from collections.abc import Mapping, Sequence

from oncall_memory.incidents.model import Incident

_CHARACTERS = 4_000  # of each field; more changes little and costs much
_BLOCK = 500  # rows compared at a time, to bound memory


def likeness_to_others(events: Mapping[str, Sequence[Incident]]) -> dict[str, float]:
    """
    By event, the TF-IDF cosine to its nearest other event, over symptoms and cause.

    The product's own recall is not used: it would choose the cases that it is then tested on.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    names = sorted(events)
    texts = [" ".join(map(_text, events[name])) for name in names]
    try:
        vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(texts)
    except ValueError:  # not one word in the whole history
        return dict.fromkeys(names, 0.0)
    nearest: list[float] = []
    for start in range(0, len(names), _BLOCK):
        block = (vectors[start : start + _BLOCK] @ vectors.T).toarray()
        rows = range(len(block))
        block[rows, [start + row for row in rows]] = 0
        nearest += block.max(axis=1).tolist()
    return dict(zip(names, nearest, strict=True))


def _text(incident: Incident) -> str:
    cause = incident.root_cause or incident.narrative or ""
    parts = (incident.title, incident.description, " ".join(incident.symptoms), cause)
    return " ".join(part[:_CHARACTERS] for part in parts)
