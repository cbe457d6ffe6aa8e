"""The words of other tools for whether an incident is over."""

import re

from oncall_memory.incidents import Status
from oncall_memory.integrations.importers.fields import plain

_WORDS: dict[Status, str] = {
    "resolved": "resolved, closed, done, complete, completed, fixed, solved, postmortem, final,"
    " closed complete, mitigated, recovered, true, yes, wont do, wont fix, duplicate,"
    " erledigt, fertig, geschlossen, listo, finalizada, resuelta, cerrada,"
    " termine, resolu, concluido",
    "open": "open, new, to do, in progress, investigating, identified, monitoring, triggered,"
    " acknowledged, ongoing, active, on hold, pending, reopened, assigned, backlog, waiting,"
    " under investigation, triage, fixing, awaiting vendor, awaiting caller, false, no,"
    " work in progress, unresolved, offen, in arbeit, abierta, en curso, por hacer, en cours",
    "retired": "retired, canceled, cancelled, declined, rejected",
}
_STATUS = {plain(word): status for status, words in _WORDS.items() for word in words.split(",")}


def status_of(text: str) -> Status | None:
    """Of the whole text or, as in "Ongoing - still looking", of its first part."""
    return _STATUS.get(plain(text)) or _STATUS.get(plain(re.split(r"[,;:(]| [-–—] ", text)[0]))


def is_yes_or_no(text: str) -> bool:
    """A field called Resolved holds this as often as a date."""
    return plain(text) in ("yes", "no", "true", "false")
