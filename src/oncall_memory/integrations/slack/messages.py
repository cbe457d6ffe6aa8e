"""What is said in Slack. Only `_link` makes markup; all other text is plain and escaped."""

from typing import Any
from urllib.parse import quote, urlencode

from oncall_memory.diagnosis import Diagnosis, Lead, day, failed_before
from oncall_memory.incidents import Incident

Message = dict[str, Any]

_HEADER = 150
_SECTION = 3_000
_LISTED = 5


def diagnosis_message(
    incident: Incident, diagnosis: Diagnosis, diagnosis_id: str, site: str
) -> Message:
    answer = diagnosis.fallback or diagnosis.recommendation
    cited = [p for p in diagnosis.precedents if p.id in answer.citations][:_LISTED]
    failure = diagnosis.recommendation.error
    notes = (
        [f"The model gave no answer ({failure.kind}); this is from precedents."] if failure else []
    )
    parts = {
        f"Likely cause ({answer.confidence} confidence)": [answer.likely_root_cause],
        "Next step": [answer.recommended_fix, *answer.runbook[:1]],
        "Do not": [failed_before(avoid) for avoid in answer.avoid[:_LISTED]],
        "Caution": [flag.message for flag in answer.flags[:_LISTED]],
        "Sources": [f"{p.id} ({day(p.occurred_at)}): {p.title[:200]}" for p in cited]
        or ["No past incident supports this."],
        "Leads (possibly the same; the answer does not rest on them)": [*map(_lead, answer.leads)],
        "Changed shortly before": [
            f"{change.at:%d %b %H:%M} UTC: {change.summary[:200]}"
            for change in diagnosis.changes[:_LISTED]
        ],
        "Note": [*notes, *diagnosis.notes],
    }
    blocks = [_plain("header", _heading(incident), _HEADER)]
    for name, lines in parts.items():
        blocks += [_plain("section", "\n".join([f"{name}:", *lines]), _SECTION)] if lines else []
    links = {
        "Work the incident": _live_path(incident),
        "Open the diagnosis": f"/diagnoses/{diagnosis_id}",
        "Resolve": _resolve_path(incident),
    }
    return _message(_heading(incident), [*blocks, _link(site, links)])


def cleared_message(incident: Incident, doubt: str | None, site: str) -> Message:
    text = (
        f"The alerts have stopped: {_heading(incident)}\n{doubt + ' ' if doubt else ''}"
        "What was the cause, and what was tried? It is remembered only once someone says."
    )
    link = _link(site, {"Record the resolution": _resolve_path(incident)})
    return _message(text, [_plain("section", text, _SECTION), link])


def again_message(incident: Incident, site: str) -> Message:
    text = f"Firing again, after it was closed here: {_heading(incident)}"
    link = _link(site, {"Open the record": f"/history/incident?{urlencode({'id': incident.id})}"})
    return _message(text, [_plain("section", text, _SECTION), link])


def refired_message(incident: Incident, firings: int, site: str, *, flapping: bool) -> Message:
    text = f"Firing again: {_heading(incident)}"
    if flapping:
        text += (
            f"\nIt is flapping, {firings:,} times so far. From now on only its page counts them."
        )
    link = _link(site, {"Work the incident": _live_path(incident)})
    return _message(text, [_plain("section", text, _SECTION), link])


def escape(text: str, most: int) -> str:
    """At most `most` characters once escaped, and never cut inside an entity."""
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    if len(escaped.encode("utf-16-le")) <= 2 * most:
        return escaped
    cut = escaped.encode("utf-16-le")[: 2 * most - 2].decode("utf-16-le", "ignore")
    last = cut.rfind("&", -4)
    return (cut if last < 0 or ";" in cut[last:] else cut[:last]) + "…"


def _lead(lead: Lead) -> str:
    told = {
        "Cause then": lead.cause,
        "Fix then": lead.fix,
        "To tell": lead.check,
        "Against": lead.against,
    }
    parts = [f"{name}: {text[:180]}" for name, text in told.items() if text]
    return " ".join([f"{lead.incident_id} ({day(lead.occurred_at)}): {lead.title[:120]}.", *parts])


def _heading(incident: Incident) -> str:
    named = incident.service and incident.service.casefold() not in incident.title.casefold()
    return f"{incident.service}: {incident.title}" if named else incident.title


def _live_path(incident: Incident) -> str:
    return f"/incident?{urlencode({'id': incident.id})}"


def _resolve_path(incident: Incident) -> str:
    return f"/resolve?{urlencode({'incident': incident.id})}"


def _message(fallback: str, blocks: list[Message]) -> Message:
    off = dict.fromkeys(("mrkdwn", "unfurl_links", "unfurl_media"), False)
    return {"text": escape(fallback, _SECTION), "blocks": blocks, "parse": "none", **off}


def _plain(kind: str, text: str, most: int) -> Message:
    return {
        "type": kind,
        "text": {"type": "plain_text", "text": escape(text, most), "emoji": False},
    }


def _link(site: str, links: dict[str, str]) -> Message:
    base = quote(site.rstrip("/"), safe=":/[]%")
    text = " · ".join(f"<{base}{path}|{label}>" for label, path in links.items())
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
