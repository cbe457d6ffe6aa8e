"""Writes an incident as Markdown: the handover, and the draft of its postmortem."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from oncall_memory.diagnosis.outline import parts_of, verdict
from oncall_memory.live.state import RULINGS, LiveIncident, answer_of
from oncall_memory.records.action_items import STATUS_WORDS, undone
from oncall_memory.records.models import Incident
from oncall_memory.records.timeline import Event
from oncall_memory.text.digest import digest_logs

_OUTCOMES = {
    "WORKED": "Worked",
    "FAILED": "Did not help",
    "MADE_WORSE": "Made it worse",
    "UNVERIFIED": "Tried, outcome not known",
}
# Any other kind of event is labelled by its own name. A merge's or a split's text says it all.
_LABELS = {
    "alert_stopped": "The alerts stopped",
    "diagnosis": "Diagnosed",
    "merged": "",
    "split": "",
}
_MOST_SYMPTOMS = 10
_LATEST_NOTES = 5
_LOG_TOKENS = 400
# HTML and links anywhere, and whatever could begin a heading, a fence, a list or a rule.
_MARKUP = re.compile(r"[\\]|<(?=[A-Za-z/!?])|\](?=[(:\[])|^(?:[#>=|~+*_-]|`(?=``))")


def _described(event: Event) -> str:
    """Describe a timeline event in words, without its time and author."""
    label = _LABELS.get(event.kind, event.kind.replace("_", " ").capitalize())
    if event.outcome:
        label = _OUTCOMES[event.outcome]
    elif event.kind == "note" and event.logs:
        label = "Note, with logs" if event.text else "Pasted logs"
    text = event.text.replace("\n", "; ") if event.kind == "alert" else event.text  # one a line
    return ": ".join(filter(None, (label, text)))


def handover(live: LiveIncident) -> str:
    """Write an incident's present state as Markdown, for someone who is taking over."""
    incident, episode = live.incident, live.episode
    facts = [incident.id, incident.service, incident.status]
    facts += [f"began {_time(incident.occurred_at)}"] if incident.occurred_at else []
    if episode:
        flaps = f" ({episode.firings:,} firings)" if episode.firings > 1 else ""
        facts.append(f"alerts {'firing' if episode.firing else 'stopped'}{flaps}")
    changes = [f"Change at {_time(one.at)}: {one.summary}" for one in live.changes]
    notes = [
        _with_author(f"Note: {e.text}", e) for e in live.timeline if e.kind == "note" and e.text
    ]
    sections = {
        "What we know": [
            *_report_blocks(incident),
            *_bullets([*changes, *notes[-_LATEST_NOTES:]]),
            *([f"Cause: {_escaped(incident.root_cause)}"] if incident.root_cause else []),
        ],
        "What was tried": _bullets(
            f"{_OUTCOMES[remedy.outcome]}: {remedy.with_note}" for remedy in incident.remedies
        )
        or ["Nothing is recorded."],
        "What was ruled out": _bullets(one.cause or "" for one in live.ruled_out),
        "What to try next": _advice_blocks(live) if incident.status == "open" else [],
        "Logs, in short": _log_block(incident.logs),
        "Related": _bullets(f"{one.id} ({one.status}): {one.title}" for one in live.related),
        "Timeline": _timeline(live.timeline),
    }
    return _document(incident, [_escaped(" · ".join(filter(None, facts)))], sections)


def postmortem(live: LiveIncident, cited: Sequence[Incident]) -> str:
    """Draft an incident's postmortem in Markdown from its record, with no model-written text.

    `cited` are related past incidents, whose unfinished action items are listed as reminders.
    """
    incident = live.incident
    front = {
        "id": incident.id,
        "title": incident.title,
        "service": incident.service,
        "status": "open" if incident.status == "open" else "resolved",
        "occurred_at": incident.occurred_at and incident.occurred_at.isoformat(),
        "resolved_at": incident.resolved_at and incident.resolved_at.isoformat(),
    }
    # JSON's strings are YAML's too.
    lines = [f"{name}: {json.dumps(v, ensure_ascii=False)}" for name, v in front.items() if v]
    worked = [remedy for remedy in incident.remedies if remedy.outcome == "WORKED"]
    failed = [remedy for remedy in incident.remedies if remedy.failed]
    # Closing copies the notes into the write-up, and the timeline has them already.
    noted = {part for e in live.timeline if e.kind == "note" for part in e.text.split("\n\n")}
    written = (incident.narrative or "").split("\n\n")
    sections = {
        "Summary": _report_blocks(incident) or _placeholder("What was seen?"),
        "Impact": _placeholder("Who was affected, and how badly?"),
        "Root cause": [_escaped(incident.root_cause)]
        if incident.root_cause
        else _placeholder("Why did it break?"),
        "Contributing factors": _bullets(incident.contributing_factors),
        "Resolution": _bullets(r.with_note for r in worked) or _placeholder("What ended it?"),
        "What did not work": _bullets(r.with_note for r in failed),
        "Timeline": _timeline(
            [e for e in live.timeline if e.kind not in ("diagnosis", "corrected", *RULINGS)]
        ),
        "Notes": [_escaped(part) for part in written if part.strip() and part not in noted],
        "Action items": [
            *(_action_items(incident) or _placeholder("What will keep it from happening again?")),
            *filter(None, map(_promised_before, cited)),
        ],
    }
    return "\n".join(["---", *lines, "---", "", _document(incident, [], sections)])


def _action_items(incident: Incident) -> list[str]:
    """Write an incident's action items as a Markdown list that the importer can read back."""
    lines = []
    for item in incident.action_items:
        box = {"open": "[ ] ", "done": "[x] "}.get(item.status, "")
        details = {"Status": item.status == "dropped" and "dropped", "Owner": item.owner}
        lines.append(f"- {box}{_escaped(item.text)}")
        lines += [f"  - {name}: {_escaped(value)}" for name, value in details.items() if value]
    return ["\n".join(lines)] if lines else []


def _promised_before(past: Incident) -> str | None:
    """List a past incident's unfinished action items in an HTML comment, or return None."""
    lines = [f"- {item.text} ({STATUS_WORDS[item.status]})" for item in undone(past.action_items)]
    heading = f"Promised after {past.id} ({past.title}), and not known to be done:"
    text = "\n".join(" ".join(line.split()) for line in [heading, *lines]).replace(">", "›")
    return f"<!-- {text}\n-->" if lines else None


def _advice_blocks(live: LiveIncident) -> list[str]:
    """Write the latest diagnosis as Markdown, marked as a suggestion."""
    if live.diagnosis is None:
        return ["It has not been diagnosed."]
    answer = answer_of(live.diagnosis)
    by = "the model" if answer.answered_by == "model" else "the precedents"
    stale = f" It does not know of {live.not_diagnosed} since." if live.not_diagnosed else ""
    when = _time(live.diagnosis.created_at)
    blocks = [f"Suggested by {by} at {when}, and not confirmed.{stale} {_escaped(verdict(answer))}"]
    for part in parts_of(answer, live.diagnosis.precedents):
        blocks += [f"### {_escaped(part.heading)}"] if part.heading else []
        blocks += _bullets(f"{label}: {text}" for label, text in part.rows)
    runbooks = (f"Runbook: {one.title} {one.source_url or ''}" for one in live.diagnosis.runbooks)
    return [*blocks, *map(_escaped, runbooks)]


def _document(incident: Incident, lead: list[str], sections: dict[str, list[str]]) -> str:
    parts = [f"# {_escaped(incident.title)}", *lead]
    for heading, blocks in sections.items():
        parts += [f"## {heading}", *blocks] if blocks else []
    return "\n\n".join(parts) + "\n"


def _report_blocks(incident: Incident) -> list[str]:
    """Write the incident's description and first symptoms as Markdown."""
    more = len(incident.symptoms) - _MOST_SYMPTOMS
    symptoms = [*incident.symptoms[:_MOST_SYMPTOMS], *([f"and {more:,} more"] if more > 0 else [])]
    said = [_escaped(line) for line in incident.description.splitlines() if line.strip()]
    return [*said, *_bullets(symptoms)]


def _timeline(events: Sequence[Event]) -> list[str]:
    return _bullets(_with_author(f"{_time(one.at)}: {_described(one)}", one) for one in events)


def _with_author(text: str, event: Event) -> str:
    return f"{text} ({event.author})" if event.author else text


def _log_block(logs: str) -> list[str]:
    """Shorten logs into a Markdown code block, indented so that no log line can close it."""
    lines = digest_logs(logs, _LOG_TOKENS).text.splitlines()
    return ["\n".join(f"    {line}" for line in lines)] if lines else []


def _placeholder(question: str) -> list[str]:
    return [f"TBD <!-- {question} -->"]


def _bullets(items: Iterable[str]) -> list[str]:
    """Return a list holding one Markdown bullet list of the items, or [] if there are none."""
    return [block] if (block := "\n".join(f"- {_escaped(item)}" for item in items)) else []


def _escaped(text: str) -> str:
    """Collapse text to one line, and escape anything that Markdown would read as structure."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
