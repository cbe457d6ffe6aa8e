"""Groups incidents into recurring problems, by `duplicate_of`, `group` and people's labels."""

from collections.abc import Iterable

from oncall_memory.records.models import Incident


class Clusters:
    """Disjoint sets of names (union-find), each identified by its name that sorts first."""

    def __init__(self) -> None:
        self._parent: dict[str, str] = {}

    def find(self, name: str) -> str:
        """Return the representative of the set that contains `name`: its name that sorts first."""
        root = name
        while root in self._parent:
            root = self._parent[root]
        while name != root:
            self._parent[name], name = root, self._parent[name]
        return root

    def join(self, one: str, other: str) -> str:
        """Merge the sets that contain these two names, and return the new representative."""
        root, absorbed = sorted((self.find(one), self.find(other)))
        if root != absorbed:
            self._parent[absorbed] = root
        return root


class Problems:
    """Groups incidents into recurring problems, by their `duplicate_of` and `group` fields.

    A link counts in both directions, across services, and through a record that is open, retired or
    missing. Links cannot be removed: after a record's links change, make a new `Problems`.
    """

    def __init__(self, incidents: Iterable[Incident] = ()) -> None:
        self._clusters = Clusters()
        self._first_of_group: dict[str, str] = {}
        for incident in incidents:
            self.add(incident)

    def add(self, incident: Incident) -> None:
        if incident.duplicate_of:
            self._clusters.join(incident.id, incident.duplicate_of)
        if incident.group:
            first = self._first_of_group.setdefault(incident.group, incident.id)
            self._clusters.join(incident.id, first)

    def of(self, incident_id: str) -> str:
        """Return the key of the group of recurring incidents that this incident belongs to."""
        return self._clusters.find(incident_id)

    def same(self, one: str, other: str) -> bool:
        """Whether two incident ids are linked as occurrences of the same problem."""
        return self.of(one) == self.of(other)

    def told_apart(self, later: Incident, earlier: Incident) -> bool:
        """Whether a person has said that incident `later` is not a repeat of `earlier`.

        A "not the same as these incidents" label is ignored once the labelled incident has been
        linked to one of them as a recurrence.
        """
        return later.is_ruled("first_occurrence") or any(
            other.id in ruling.others and not any(self.same(one.id, id) for id in ruling.others)
            for one, other in ((later, earlier), (earlier, later))
            for ruling in one.rulings
        )
