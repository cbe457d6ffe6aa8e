"""Records of the very same event."""

from collections.abc import Sequence

from oncall_memory.incidents.model import Incident


class Twins:
    def __init__(self, incidents: Sequence[Incident]) -> None:
        self._events = {incident.id: incident.group or incident.id for incident in incidents}

    def event(self, incident_id: str) -> str:
        return self._events[incident_id]
