"""The routes under /api, a module for each resource."""

from oncall_memory.api.routes import (
    changes,
    diagnoses,
    findings,
    incidents,
    labels,
    live,
    plan,
    recurring,
    replays,
    runbooks,
    transfer,
    trials,
    webhooks,
)

ROUTERS = (
    diagnoses.router,
    incidents.router,
    live.router,
    changes.router,
    runbooks.router,
    transfer.router,
    findings.router,
    labels.router,
    plan.router,
    recurring.router,
    replays.router,
    trials.router,
    webhooks.router,
)

__all__ = ["ROUTERS"]
