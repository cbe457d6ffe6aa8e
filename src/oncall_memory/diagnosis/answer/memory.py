"""The memory block of a prompt: the nearest past incidents at length, and the rest in a line."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby

from oncall_memory.diagnosis.answer.citing import (
    cause_quotes,
    day,
    fixes_of,
    plain_quote,
    without_links,
)
from oncall_memory.matching.findings.sentences import sentences_of
from oncall_memory.retrieval.document import describe_remedy
from oncall_memory.retrieval.models import Precedent
from oncall_memory.runbooks.models import RunbookSteps
from oncall_memory.text.digest import digest_logs
from oncall_memory.text.tokens import estimate_tokens, shorten

LINE_TOKENS = 100  # about what one incident takes in a line

_AT_LENGTH = 3  # so many share the room that the lines leave; more follow if there is any left
_LINES_SHARE = 0.56
_RUNBOOK_SHARE = 0.25
_SHORTEST_ENTRY, _LONGEST_ENTRY = 150, 1_200  # tokens of an incident at length
_CAUSE_TOKENS = 55  # in a line
_REFLECTION_TOKENS = 220
_TAG_TOKENS = 40
_LOG_TOKENS = 80
_LONGEST_WRITE_UP = 60_000  # characters that are read
_MOST_REMEDIES = 4  # of those that failed, and of the others
_OUR_TAGS = re.compile(
    r"(?i)<(?=\s*/?\s*(?:incident|past_incident|more|memory|reflection|logs|write_up|runbook)\b)"
)


def memory_block(
    context: Sequence[Precedent],
    reflection: str,
    tokens: int,
    runbooks: Sequence[RunbookSteps] = (),
    now: datetime | None = None,
) -> tuple[str, list[Precedent]]:
    """As much of `context` as fits in `tokens`, from its start, and the precedents that did.

    Each precedent is dated by its age at `now`.
    """
    ending = _runbook_blocks(runbooks, int(tokens * _RUNBOOK_SHARE))
    if reflection:
        note = as_data(shorten(reflection, min(_REFLECTION_TOKENS, tokens // 8)))
        ending.append(f"<reflection>\nBackground, not citable: {note}\n</reflection>")
    room = tokens - estimate_tokens("\n".join(ending)) - _TAG_TOKENS
    lines, left = list[str](), room
    for precedent in context:
        line = _in_a_line(precedent, now)
        cost = estimate_tokens(line) + 1
        if left - cost < (room * (1 - _LINES_SHARE) if len(lines) >= _AT_LENGTH else 0):
            break
        lines.append(line)
        left -= cost
    entries: list[str] = []
    for precedent, line in zip(context, lines, strict=False):
        saved = estimate_tokens(line) + 1
        allowed = min(left // max(1, _AT_LENGTH - len(entries)) + saved, _LONGEST_ENTRY)
        least = _SHORTEST_ENTRY * (1 if len(entries) < _AT_LENGTH else 3)
        if allowed < least or not (entry := _at_length(precedent, now, allowed)):
            break
        entries.append(entry)
        left -= estimate_tokens(entry) + 1 - saved
    rest = lines[len(entries) :]
    parts = [*entries, *(["<more>", *rest, "</more>"] if rest else []), *ending]
    block = "\n\n<memory>\n" + "\n".join(parts) + "\n</memory>" if parts else ""
    return block, list(context[: len(lines)])


def as_data(text: str) -> str:
    """Users' text, changed so that it cannot open or close one of our tags."""
    return _OUR_TAGS.sub("‹", text)


def as_line(text: str) -> str:
    """Users' text on one line, so that it cannot pose as another field."""
    return as_data(" ".join(text.split()))


def _in_a_line(precedent: Precedent, now: datetime | None) -> str:
    cause = precedent.root_cause or " ".join(map(plain_quote, cause_quotes(precedent)))
    parts = [
        f"id: {precedent.id}",
        _age(precedent, now),
        precedent.service and shorten(precedent.service, 15),
        None if _words(precedent.title) in _words(precedent.id) else shorten(precedent.title, 30),
        shorten(plain_quote(cause or precedent.summary), _CAUSE_TOKENS),
        precedent.category and f"Category: {shorten(precedent.category, 15)}",
    ]
    if precedent.same_failure != "no":
        parts += [describe_remedy(r, 20) for r in precedent.remedies if r.failed][:2]
    return as_line(" | ".join(filter(None, parts)))


def _at_length(precedent: Precedent, now: datetime | None, tokens: int) -> str | None:
    """The record's fields, then its write-up in the room that is left. None if it cannot fit."""
    for field_tokens in (tokens // 4, tokens // 8, tokens // 16):
        fields = "\n".join(map(as_line, _fields(precedent, now, field_tokens)))
        if (left := tokens - estimate_tokens(fields) - _TAG_TOKENS) >= 0:
            write_up = _write_up(precedent, fields, left)
            return f"<past_incident>\n{fields}{write_up}\n</past_incident>"
    return None


def _fields(precedent: Precedent, now: datetime | None, tokens: int) -> Iterator[str]:
    """A line for each thing that the record states. No text is given twice."""
    yield f"id: {precedent.id}"
    yield f"When: {_age(precedent, now)}"
    failed = [remedy for remedy in precedent.remedies if remedy.failed][:_MOST_REMEDIES]
    fixes = fixes_of(precedent)[:_MOST_REMEDIES]
    recorded = {fix.action for fix in fixes if not fix.quoted}
    fields = [
        ("Service", precedent.service),
        ("Title", precedent.title),
        ("Feedback", "people found it relevant" if precedent.feedback else None),
        ("Root cause", precedent.root_cause),
        *(("Possibly the cause", plain_quote(quote)) for quote in cause_quotes(precedent)),
        *(("Possibly the fix", plain_quote(fix.action)) for fix in fixes if fix.quoted),
        ("Contributing factors", " ".join(precedent.contributing_factors)),
        # A write-up tells what was seen itself.
        ("Seen", None if precedent.summary[:40] in precedent.write_up else precedent.summary),
        ("Logs", digest_logs(precedent.logs, min(tokens, _LOG_TOKENS)).text),
    ]
    said = ""
    for name, text in fields:
        if text and _words(text) not in said:
            yield f"{name}: {shorten(text, tokens)}"
            said += _words(shorten(text, tokens))
    if precedent.category:
        yield f"Category: {shorten(precedent.category, tokens)}"
    helped = [r for r in precedent.remedies if r.action in recorded and not r.failed]
    yield from (describe_remedy(remedy, tokens) for remedy in helped + failed)


def _write_up(precedent: Precedent, fields: str, tokens: int) -> str:
    """The sentences nearest to the start and to the findings, in order, less those in `fields`."""
    found = [s for s in sentences_of(precedent.write_up[:_LONGEST_WRITE_UP]) if not s.afterwards]
    quotes = "\n".join([f.quote for f in precedent.findings] or precedent.excerpts)
    anchors = [0, *(at for at, sentence in enumerate(found) if sentence.text in quotes)][:20]
    said, kept = _words(fields), []
    for at in sorted(range(len(found)), key=lambda at: min(abs(at - other) for other in anchors)):
        if (words := _words(plain_quote(found[at].text))) in said:
            continue
        if (tokens := tokens - estimate_tokens(without_links(found[at].text)) - 3) < 0:
            break
        kept.append(at)
        said += words
    paragraphs = groupby((found[at] for at in sorted(kept)), key=lambda one: one.paragraph)
    # Marked as quoted, so that no line can pose as a field.
    texts = (without_links(" ".join(one.text for one in group)) for _, group in paragraphs)
    lines = [f"> {as_line(text)}" for text in texts]
    return "\n<write_up>\n" + "\n".join(lines) + "\n</write_up>" if lines else ""


def _runbook_blocks(runbooks: Sequence[RunbookSteps], tokens: int) -> list[str]:
    """The runbooks' first steps, each whole, since half a command could do harm."""
    blocks = []
    for runbook in runbooks:
        lines = [f"Title: {as_line(shorten(runbook.title, 40))}"]
        tokens -= estimate_tokens(lines[0]) + 20
        for step in runbook.steps:
            quoted = "\n".join(f"> {line}" for line in as_data(step).splitlines())
            if (tokens := tokens - estimate_tokens(quoted) - 1) < 0:
                lines.append("(More steps follow.)")
                break
            lines.append(quoted)
        if lines[1:] and lines[1].startswith(">"):
            blocks.append("<runbook>\n" + "\n".join(lines) + "\n</runbook>")
    return blocks


def _age(precedent: Precedent, now: datetime | None) -> str:
    if now is None or precedent.occurred_at is None:
        return day(precedent.occurred_at)
    days = (now.date() - precedent.occurred_at.date()).days
    return "today" if days < 1 else "yesterday" if days == 1 else f"{days} days ago"


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", text.casefold())) + " "
