"""FastAPI dependencies that the features' routes share."""

import re
from dataclasses import replace
from difflib import get_close_matches
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Header, Path, Query, Request

from oncall_memory.app import App
from oncall_memory.records.models import MAX_ITEMS, MAX_NAME, Incident, describe
from oncall_memory.records.revisions import Actor

_RECORD_FIELDS = {*Incident.model_fields, "fix", "outcome"}
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
# Apart, since a pattern that starts with a literal skips through a large body many times faster.
_NOT_TEXT_IN_JSON = (re.compile(rb"\\u(?:0000|[dD][89a-fA-F])"), re.compile(rb"\xed[\xa0-\xbf]"))


async def get_app(request: Request) -> App:
    app: App = request.app.state.oncall
    return app


async def _actor(
    request: Request,
    author: Annotated[
        str | None, Query(max_length=MAX_NAME, description="A name for the record's revisions.")
    ] = None,
    idempotency_key: Annotated[
        str | None, Header(max_length=MAX_NAME, description="Makes a write safe to send again.")
    ] = None,
) -> Actor:
    """Return the author and idempotency key of a write request, as a FastAPI dependency."""
    return Actor(request.state.caller.actor.or_named(author).name, idempotency_key)


async def _editor(
    actor: Annotated[Actor, Depends(_actor)],
    expected_revision: Annotated[
        int | None,
        Query(ge=0, description="The revision that was read. 409 unless it is still the latest."),
    ] = None,
) -> Actor:
    """Return the author of an edit request, with the incident revision that they expect."""
    return replace(actor, expected_revision=expected_revision)


async def _incident_id(id: Annotated[str, Path(description="Percent-encoded.")]) -> str:
    """Percent-decode the incident id in the URL path, which may contain slashes."""
    return unquote(id)


async def only_text(request: Request) -> None:
    """Reject a request with a NUL or an unpaired surrogate in any field other than `logs`."""
    fields: list[tuple[str, object]] = list(request.query_params.multi_items())
    is_json = "json" in request.headers.get("content-type", "")
    sent = await request.body() if is_json else b""
    if any(pattern.search(sent) for pattern in _NOT_TEXT_IN_JSON):
        try:
            body = await request.json()
        except (ValueError, RecursionError):  # on a route that reads no body
            return
        fields += body.items() if isinstance(body, dict) else []
    for name, value in fields:
        if _holds_no_text({name: value}):
            reason = "it holds a NUL or half a surrogate pair, which is not text"
            raise describe([_NOT_TEXT.sub("?", name)], {"type": "", "msg": reason})


async def no_misspelt_field(request: Request) -> None:
    """Reject a request body with a misspelt incident field, such as `log` for `logs`."""
    try:
        body = await request.json()
    except (ValueError, RecursionError):
        return
    if isinstance(body, dict):
        for name in list(body.keys() - _RECORD_FIELDS)[:MAX_ITEMS]:
            if meant := get_close_matches(name[:40].lower(), _RECORD_FIELDS - body.keys(), 1, 0.85):
                reason = f"there is no such field; did you mean {meant[0]}?"
                raise describe([name], {"type": "", "msg": reason})


def _holds_no_text(value: object) -> bool:
    waiting = [value]
    while waiting:
        match waiting.pop():
            case str(text) if _NOT_TEXT.search(text):
                return True
            case list(items):
                waiting += items
            case dict(fields):
                waiting += [*fields, *(part for name, part in fields.items() if name != "logs")]
    return False


AppDep = Annotated[App, Depends(get_app)]
IncidentId = Annotated[str, Depends(_incident_id)]
ActorDep = Annotated[Actor, Depends(_actor)]
EditorDep = Annotated[Actor, Depends(_editor)]
SPELLED_RIGHT = [Depends(no_misspelt_field)]
