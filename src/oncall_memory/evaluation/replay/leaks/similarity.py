"""The audit's own measure of how alike records are, and the words that it disregards.

The product's matching is not used for this: it would choose the cases that then test it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from oncall_memory.incidents import Incident
from oncall_memory.text import terms


def _stems(words: str) -> frozenset[str]:
    return frozenset(terms(words))


# What status updates and unfilled templates are made of.
BOILERPLATE = _stems("""
    incident outage issue problem disruption event postmortem post mortem rca root cause analysis
    investigating investigation identified identify determined found monitoring resolved resolution
    fix fixed mitigated mitigation implemented applied recovered recovery restored normal operating
    operational update status report detailed details information shared share provide published
    available soon shortly later follow ongoing pending progress continue currently still yet
    thank thanks patience understanding apologize apologise apologies sorry inconvenience addressed
    customers users team engineers engineering working aware experiencing experienced affected
    impact impacted degraded performance service system systems results now fully closed completed
    unknown undetermined unclear none n/a na tbd tba tbc todo see ticket describe summary section
    please caused due utc
""")

# What can be observed without knowing why.
SYMPTOMS = _stems("""
    error errors fail failure failing failed down unavailable unavailability unreachable offline
    unresponsive slow slowly slowness latency lag lagging delay delayed late timeout timeouts timing
    time hang hanging stuck stalled stopped crash crashing crashloop crashloopbackoff oom oomkilled
    restarting dying killed full high low elevated increased rising climbing growing spike drop
    dropped falling backlog queued pending missing lost blank empty broken wrong incorrect unable
    cannot refused rejected denied returns returning alert alerts firing intermittent flapping
    degraded degradation outage downtime disruption 4xx 5xx 401 403 404 429 500 502 503 504
    incident issue problem trouble inconsistent
""")

# Parts of a system and teams. They say where something broke, not why.
AREAS = _stems("""
    kubernetes k8s eks gke aks openshift docker container cluster cloud aws azure gcp onprem linux
    windows infrastructure infra platform network networking dns cdn ingress database db postgres
    postgresql mysql oracle mongodb redis kafka rabbitmq elasticsearch storage compute server cache
    queue frontend backend web mobile api application app software data pipeline ci cd devops sre
    ops operations security auth monitoring observability logging email billing payments support
""")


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
