"""Formats incidents as documents for Hindsight to index, and reports as search queries."""

from oncall_memory.matching.profile import Profile, seen_text
from oncall_memory.records.models import Incident, Observation, Remedy
from oncall_memory.retrieval.memory import Document
from oncall_memory.text.signature import extract_signature
from oncall_memory.text.tokens import shorten

# Memory finds short, focused records much better than long ones. The ledger keeps everything.
_SEEN_TOKENS = 300
_PART_TOKENS = 600
_NARRATIVE_TOKENS = 2500
_MOST_REMEDIES = 30


def to_document(incident: Incident) -> Document:
    """Convert an incident into the short document that is indexed in Hindsight."""
    seen = seen_text(incident)
    lines = [shorten(seen, _SEEN_TOKENS)]
    if incident.service:
        lines.append(f"Service: {incident.service}")
    if incident.root_cause:
        lines.append(f"Root cause: {shorten(incident.root_cause, _PART_TOKENS)}")
    if incident.contributing_factors:
        factors = " ".join(incident.contributing_factors)
        lines.append(f"Contributing factors: {shorten(factors, _PART_TOKENS)}")
    lines += [describe_remedy(r, _PART_TOKENS) for r in incident.remedies[:_MOST_REMEDIES]]
    if incident.narrative:
        lines.append(f"\n{shorten(incident.narrative, _NARRATIVE_TOKENS)}")
    signature = extract_signature(seen)
    names = (incident.service, *signature.error_types, *signature.components)
    return Document(
        id=incident.id,
        text="\n".join(lines),
        timestamp=incident.occurred_at,
        entities=tuple(dict.fromkeys(name for name in names if name)),
    )


def query_text(seen: Observation, profile: Profile) -> str:
    """Format a report as Hindsight query text: its content, service and error identifiers."""
    text = shorten(profile.text, _SEEN_TOKENS)
    lines = [text]
    if seen.service:
        lines.append(f"Service: {seen.service}")
    parts = (*profile.signature.identifiers, *profile.signature.components)
    if missing := [part for part in parts if part.casefold() not in text.casefold()]:
        lines.append(", ".join(missing))
    return "\n".join(lines)


def describe_remedy(remedy: Remedy, tokens: int) -> str:
    """Write a remedy as `OUTCOME: action (note)`, with the action cut to `tokens`."""
    note = f" ({shorten(remedy.note, tokens // 2)})" if remedy.note else ""
    return f"{remedy.outcome}: {shorten(remedy.action, tokens)}{note}"
