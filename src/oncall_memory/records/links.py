"""Groups records into problems, by `duplicate_of`, `group` and what people have said."""

from collections.abc import Iterable

from oncall_memory.records.models import Incident


class Clusters:
    """Disjoint sets of names (union-find). Each set is known by its least name."""

    def __init__(self) -> None:
        self._parent: dict[str, str] = {}

    def find(self, name: str) -> str:
        """Return the least name of the set that holds this one."""
        root = name
        while root in self._parent:
            root = self._parent[root]
        while name != root:
            self._parent[name], name = root, self._parent[name]
        return root

    def join(self, one: str, other: str) -> str:
        """Make one set of those that hold these two names, and return its least name."""
        root, absorbed = sorted((self.find(one), self.find(other)))
        if root != absorbed:
            self._parent[absorbed] = root
        return root


class Problems:
    """Says which records are one problem: those that `duplicate_of` or a shared group joins.

    A link counts in both directions, across services, and through a record that is open, retired or
    missing. It cannot be taken back: after a record's links change, make a new `Problems`.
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
        """Return a name that all the records of this one's problem share, and no others."""
        return self._clusters.find(incident_id)

    def same(self, one: str, other: str) -> bool:
        """Whether two ids belong to the same problem."""
        return self.of(one) == self.of(other)

    def told_apart(self, later: Incident, earlier: Incident) -> bool:
        """Say whether a person ruled that the later record does not repeat the earlier.

        A record that was split off several others, and is linked to one of them again, has come
        back to them all.
        """
        return later.is_ruled("first_occurrence") or any(
            other.id in ruling.others and not any(self.same(one.id, id) for id in ruling.others)
            for one, other in ((later, earlier), (earlier, later))
            for ruling in one.rulings
        )
