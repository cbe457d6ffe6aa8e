"""Alerts, the open incidents that they become, and what is still to be done about them."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.incidents.alerts.answers import AlertJobs, Answered
    from oncall_memory.incidents.alerts.model import (
        Alert,
        Delivery,
        Episode,
        Fault,
        Note,
        Receipt,
        RelatedIncident,
    )
    from oncall_memory.incidents.alerts.regrouping import Regrouping
    from oncall_memory.incidents.alerts.store import Alerts
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "Alert",
    "AlertJobs",
    "Alerts",
    "Answered",
    "Delivery",
    "Episode",
    "Fault",
    "Note",
    "Receipt",
    "Regrouping",
    "RelatedIncident",
]
