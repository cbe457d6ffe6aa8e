"""The least role that each route needs. A route that is missing here is for admins alone."""

from oncall_memory.settings import Role

# Open to anyone. The web app must learn how to sign in, and webhooks check their own secrets.
PUBLIC = ("GET /api/health", "GET /api/me", "POST /api/sign-out")
PUBLIC_PREFIX = "POST /api/webhooks/"
WITH_WEBHOOK_SECRET = "POST /api/changes"  # so that a pipeline needs no token that can read

_ROUTES: dict[Role, tuple[str, ...]] = {
    "viewer": (
        "GET /api/changes",
        "GET /api/diagnoses/{id}",
        "GET /api/export",
        "GET /api/incidents",
        "GET /api/incidents/{id}",
        "GET /api/incidents/{id}/handover",
        "GET /api/incidents/{id}/postmortem",
        "GET /api/incidents/{id}/review",
        "GET /api/incidents/{id}/revisions",
        "GET /api/incidents/{id}/revisions/{number}",
        "GET /api/incidents/{id}/timeline",
        "GET /api/labels",
        "GET /api/open-incidents",
        "GET /api/plan",
        "POST /api/precedents",
        "GET /api/presets",
        "GET /api/recurring",
        "GET /api/replays",
        "GET /api/replays/{id}",
        "GET /api/replays/{id}/case",
        "GET /api/replays/{id}/grades",
        "GET /api/replays/{id}/grading",
        "GET /api/replays/{id}/report",
        "GET /api/replays/{id}/report.html",
        "GET /api/review",
        "GET /api/runbooks",
        "GET /api/runbooks/{id}",
        "GET /api/services",
        "GET /api/sources",
        "GET /api/trials",
        "GET /api/trials/{id}",
        "GET /metrics",
    ),
    "responder": (
        "POST /api/changes",
        "POST /api/import",
        "POST /api/incidents",
        "POST /api/incidents/{id}/ask",
        "POST /api/incidents/{id}/diagnose",
        "POST /api/incidents/{id}/merge",
        "POST /api/incidents/{id}/split",
        "POST /api/incidents/{id}/updates",
        "POST /api/incidents/analyze",
        "POST /api/incidents/compare",
        "POST /api/incidents/resolve",
        "PATCH /api/incidents/{id}",
        "POST /api/incidents/{id}/remedies",
        "POST /api/incidents/{id}/retire",
        "POST /api/incidents/{id}/review",
        "POST /api/incidents/{id}/review/undo",
        "POST /api/labels",
        "POST /api/marks",
        "POST /api/recurring/split",
        "POST /api/replays",
        "PUT /api/replays/{id}/grader",
        "DELETE /api/replays/{id}/grades/{item}",
        "POST /api/replays/{id}/grading",
        "POST /api/replays/{id}/pause",
        "POST /api/replays/{id}/resume",
        "POST /api/runbooks",
    ),
    "admin": (
        "DELETE /api/changes/{id}",
        "DELETE /api/incidents/{id}",
        "POST /api/incidents/{id}/restore",
        "DELETE /api/replays/{id}",
        "DELETE /api/runbooks/{id}",
        "GET /api/tokens",
        "POST /api/tokens",
        "DELETE /api/tokens/{name}",
    ),
}
ROLES = {route: role for role, routes in _ROUTES.items() for route in routes}


def is_public(route: str) -> bool:
    return route in PUBLIC or route.startswith(PUBLIC_PREFIX)
