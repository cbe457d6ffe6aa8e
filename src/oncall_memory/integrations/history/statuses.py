"""The words of other tools for whether an incident is over."""

from oncall_memory.incidents.model import Status
from oncall_memory.integrations.history.fields import plain

_WORDS: dict[Status, str] = {
    "resolved": "resolved, closed, done, complete, completed, fixed, solved, postmortem, final,"
    " closed complete, erledigt, fertig, geschlossen, listo, finalizada, resuelta, cerrada,"
    " termine, resolu, concluido",
    "open": "open, new, to do, in progress, investigating, identified, monitoring, triggered,"
    " acknowledged, ongoing, active, on hold, pending, reopened, assigned, backlog, waiting,"
    " work in progress, unresolved, offen, in arbeit, abierta, en curso, por hacer, en cours",
    "retired": "retired, canceled, cancelled",
}
_STATUS = {plain(word): status for status, words in _WORDS.items() for word in words.split(",")}


def status_of(text: str) -> Status | None:
    return _STATUS.get(plain(text))
