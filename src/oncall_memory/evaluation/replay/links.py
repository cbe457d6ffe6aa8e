"""What a history's labels and dates say about its records."""

from collections.abc import Iterable
from datetime import datetime

from oncall_memory.incidents import Incident


class Clusters:
    """Disjoint sets of names. Each is known by its least name, whatever the order of joining."""

    def __init__(self) -> None:
        self._parent: dict[str, str] = {}

    def find(self, name: str) -> str:
        root = name
        while root in self._parent:
            root = self._parent[root]
        while name != root:
            self._parent[name], name = root, self._parent[name]
        return root

    def join(self, one: str, other: str) -> str:
        root, absorbed = sorted((self.find(one), self.find(other)))
        if root != absorbed:
            self._parent[absorbed] = root
        return root


def problems(incidents: Iterable[Incident]) -> dict[str, str]:
    """By id, a name shared by the records that `duplicate_of` and `group` connect."""
    clusters, ids = Clusters(), []
    first_of_group: dict[str, str] = {}
    for incident in incidents:
        ids.append(incident.id)
        if incident.duplicate_of:
            clusters.join(incident.id, incident.duplicate_of)
        if incident.group:
            clusters.join(incident.id, first_of_group.setdefault(incident.group, incident.id))
    return {name: clusters.find(name) for name in ids}


def known_from(incident: Incident) -> datetime | None:
    """When its cause was known: never before it began, whatever `resolved_at` says."""
    return max(filter(None, (incident.occurred_at, incident.resolved_at)), default=None)
