"""Translates other tools' column names, statuses and fix outcomes into an incident's fields."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

from oncall_memory.records.models import Outcome, Status

# The best name comes first. `fix`, `failed_fix` and `workaround` become remedies.
SYNONYMS = {
    "title": "title, incident title, short description, headline, subject, incident name, summary,"
    " name, incident summary, incident, issue, problem, alert, alert name, titel, titre, titulo",
    "id": "id, incident id, issue key, key, reference, ticket, ticket id, ticket number,"
    " incident number, incident no, number, ref, no",
    "service": "service, service name, services, affected service, affected services,"
    " impacted service, impacted services, business service, application, app, system,"
    " affected system, affected systems, component, components, product, dienst, servicio",
    "description": "description, incident description, details, body, what happened, summary,"
    " incident summary, problem, issue, beschreibung, descripcion, descricao",
    "symptoms": "symptoms, symptom, impact, customer impact, user impact, symptome, sintomas",
    "logs": "logs, log, error message, errors, error, stack trace",
    "occurred_at": "occurred at, occurred, started at, started, start time, start date, start,"
    " incident start, impact start, incident date, date, date time, detected at, detected,"
    " opened at, opened, created at, created on, created, created date, date created,"
    " date opened, reported at, reported, timestamp, when, datum, fecha",
    "resolved_at": "resolved at, resolved, resolved on, resolved date, date resolved,"
    " resolution date, ended at, ended, end time, end date, end, incident end, closed at, closed,"
    " closed date, date closed",
    # The other half, where the day and the time of day have a column each.
    "start_part": "start date, date, incident date, day, datum, fecha, time, incident time,"
    " uhrzeit, heure, hora",
    "end_part": "end date, resolved time, time resolved, closed time",
    "status": "status, state, incident status, incident state, estado, statut",
    "root_cause": "root cause, root causes, cause, causes, rca, root cause analysis,"
    " root cause summary, probable cause, reason, why, ursache, causa, causa raiz,"
    " cause racine",
    "contributing_factors": "contributing factors, contributing factor, contributing causes",
    "category": "category, root cause category, cause category, failure category",
    "fix": "fix, resolution, solution, resolution notes, close notes, resolution summary,"
    " how it was fixed, how we fixed it, what fixed it, what worked, fix applied, action taken,"
    " actions taken, remedy, mitigation, remediation, losung, solucion",
    "outcome": "outcome, fix outcome, result, worked, did it work",
    "failed_fix": "failed fix, failed fixes, what did not work, what didnt work, failed attempts",
    "workaround": "workaround",
    "remedies": "remedies",
    "narrative": "narrative, postmortem, post mortem, write up, postmortem body",
    "comments": "comments, comment, work notes, notes, updates, timeline",
    "tags": "tags, tag, labels, label, keywords",
    "source_url": "source url, url, html url, permalink, link, postmortem url, postmortem link",
    "impact_minutes": "impact minutes, impact duration, outage duration, downtime, duration,"
    " downtime minutes, duration minutes, duration min, duration mins, outage minutes,"
    " downtime hours, duration hours, minutes down",
    "trigger": "trigger",
    "action_items": "action items, action item, follow ups, follow up, follow up actions,"
    " corrective actions, next steps",
    "group": "group",
    "duplicate_of": "duplicate of",
    "retrospective": "retrospective",
    "extra": "extra",
    "rulings": "rulings",
}

Columns = dict[str, list[int]]

# As Jira, in its languages, and ServiceNow head the fields that a site added.
_CUSTOM_FIELD = re.compile(
    r"(?:custom field|campo personalizado|champs? personnalises?|benutzerdefiniertes? feld(?:er)?)"
    r" ?\((.*)\)|u_(.+)"
)
# "Root cause description" is the root cause.
_ELABORATED = ("root_cause", "fix", "symptoms", "contributing_factors", "workaround")
_ELABORATIONS = ("description", "details", "detail", "steps", "notes", "summary", "text")


@lru_cache(maxsize=4096)
def header_key(header: str) -> str:
    """Normalise a column header for comparison, to lower-case letters and digits.

    Accents and a note in brackets are dropped.
    """
    letters = unicodedata.normalize("NFKD", header[:200])
    text = "".join(c for c in letters if not unicodedata.combining(c)).casefold().strip()
    if custom := _CUSTOM_FIELD.fullmatch(text):
        text = custom[1] or custom[2] or ""
    bare = re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", text)
    return re.sub(r"[\W_]+", "", bare) or re.sub(r"[\W_]+", "", text)


@cache
def _listed(synonyms: str) -> list[str]:
    return [header_key(name) for name in synonyms.split(",")]


def find_columns(
    headers: Sequence[str], names: Mapping[str, str], chosen: Mapping[str, str]
) -> Columns:
    """Map each incident field to the positions of the table's columns that hold it.

    `names` has each field's usual headers. `chosen` has the headers that the user picked, where an
    empty one means that the field is not read.
    """
    free: dict[str, list[int]] = {}
    for position, header in enumerate(headers):
        free.setdefault(header_key(header), []).append(position)
    columns: Columns = {}
    for field, header in chosen.items():
        exact = [i for i, name in enumerate(headers) if name.strip() == header.strip()]
        if header and (found := exact or free.get(header_key(header))):
            columns[field] = found
    for header in chosen.values():
        free.pop(header_key(header), None)
    for field, synonyms in names.items():
        name = next((n for n in _listed(synonyms) if n in free), None)
        if name and field not in chosen:
            columns[field] = free.pop(name)
    for field in (f for f in _ELABORATED if f in names and f not in columns and f not in chosen):
        longer = (n + word for n in _listed(names[field]) for word in _ELABORATIONS)
        if name := next((n for n in longer if n in free), None):
            columns[field] = free.pop(name)
    if "title" not in columns and "title" not in chosen and "description" in columns:
        columns["title"] = columns["description"]
    return columns


_STATUS_WORDS: dict[Status, str] = {
    "resolved": "resolved, closed, done, complete, completed, fixed, solved, postmortem, final,"
    " closed complete, mitigated, recovered, true, yes, wont do, wont fix, duplicate,"
    " erledigt, fertig, geschlossen, listo, finalizada, resuelta, cerrada,"
    " termine, terminee, resolu, resolue, ferme, fermee, concluido, resolvido, fechado,"
    " itens concluidos, gelost, behoben, abgeschlossen, resuelto, cerrado",
    "open": "open, new, to do, in progress, investigating, identified, monitoring, triggered,"
    " acknowledged, ongoing, active, on hold, pending, reopened, assigned, backlog, waiting,"
    " under investigation, triage, fixing, awaiting vendor, awaiting caller, false, no,"
    " work in progress, unresolved, offen, in arbeit, abierta, en curso, por hacer, en cours,"
    " a faire, ouvert, nouveau, a fazer, em andamento, aberto, itens pendentes, neu,"
    " in bearbeitung, zu erledigen",
    "retired": "retired, canceled, cancelled, declined, rejected, annule, annulee, cancelado,"
    " cancelada, abgebrochen, storniert, abgelehnt",
}
_STATUS = {
    header_key(word): status for status, words in _STATUS_WORDS.items() for word in words.split(",")
}


def status_of(text: str) -> Status | None:
    """Read a ticket's status, such as "Ongoing - still looking", as open, resolved or retired."""
    return _STATUS.get(header_key(text)) or _STATUS.get(
        header_key(re.split(r"[,;:(]| [-–—] ", text)[0])
    )


# How a ticket is closed when nothing was mended.
_NO_FIX = re.compile(
    r"(?:closed|resolved|rejected)?(?:as)?(?:an?)?(?:notsolved.*|dupli\w{0,5}(?:of.*)?|wont(?:do|fix)"
    r"|cancel(?:l?ed)?"
    r"|(?:cannot|cant|couldnot|unableto|not)(?:be)?(?:reproduc|replicat|repro)\w{0,4}|noresolution.*"
    r"|declined|rejected|invalid|incomplete|obsolete|outdated|stale|abandoned|withdrawn|deferred"
    r"|later|moved|superseded|outofscope|notplanned|nota(?:bug|problem|nissue|nincident)"
    r"|worksforme|(?:works|working)?as(?:designed|intended|expected)|bydesign|expectedbehaviou?r"
    r"|false(?:alarm|alert|positive)|no(?:action|fix|change)(?:taken|needed|required)?"
    r"|nofaultfound|(?:self|auto)(?:resolved|healed|closed|corrected)|timedout|knownerror|usererror)"
)
_MENDED = re.compile(
    r"implemented|delivered|(?:solution|workaround|information)provided|workaround"
    r"|(?:closed|resolved)+by(?:caller|user|customer|requester|reporter|change|problem|request)"
)


def closed_unfixed(code: str) -> bool:
    """Whether a ticket's close code, such as "Won't fix", says that nothing was fixed."""
    return bool(_NO_FIX.fullmatch(header_key(code))) and len(code.split()) <= 6


def is_close_code(text: str) -> bool:
    """Whether the text is only a ticket's closing status, such as "Done", and describes no fix."""
    word = header_key(text)
    return word in _STATUS or closed_unfixed(text) or bool(_MENDED.fullmatch(word))


def is_yes_or_no(text: str) -> bool:
    """Whether the text is "yes", "no", "true" or "false", in any case."""
    return header_key(text) in ("yes", "no", "true", "false")


def is_no_id(text: str) -> bool:
    """Whether an id cell is a placeholder, such as "n/a" or "none"."""
    return bool(re.fullmatch("|nan?|none|null|nil|tb[cd]|unknown|noticket", header_key(text)))


_GOOD = (
    "(?:work(?:ed|s)?|help(?:ed|s)?|fix(?:ed)?|(?:re)?solved?|succe(?:ss(?:ful)?|eded)|effect(?:ive)?"
    "|mitigated|recovered|restored|ok(?:ay)?|erfolgreich|geholfen|behoben|gelost|reussi|resolu"
    "|funciono|resuelto|funcionou|resolvido)(?:it)?"
)
_NOT = "(?:(?:did|does|was|had|has|made)?(?:not?|nt)|un|in|nicht|non|pas|nao)"
# Of a whole phrase, without its spaces and punctuation.
_PHRASES: dict[Outcome, str] = {
    "MADE_WORSE": r"(?:made(?:it|things|matters)?|got)?worse(?:ned)?|backfired|schlimmer|pire|peor",
    "FAILED": rf"{_NOT}(?:{_GOOD}|change|difference|luck|improvement)|fail(?:ed|ure|s)?|no?|false"
    r"|nein|non|nao|fehlgeschlagen|echec|fallo|falhou",
    "WORKED": rf"{_GOOD}|y(?:es)?|true|ja|oui|si|sim",
    "UNVERIFIED": rf"{_NOT}(?:known|verified|confirmed|tested|clear|sure)|pending|tb[cd]|na"
    rf"|(?:{_GOOD})?(?:partial(?:ly)?|partly|temporar(?:y|ily))(?:{_GOOD})?",
}
_MARKS = str.maketrans(dict.fromkeys("❌✗✘✖👎", ",no,") | dict.fromkeys("✅✓✔☑👍", ",yes,"))
_SOLVED = re.compile(r"(?:solution|workaround)provided|solved|fixed")


def outcome_of(text: str) -> Outcome | None:
    """Read from a cell's text whether a fix worked, failed or made things worse.

    Returns None if the text is unclear, as in "worked, but".
    """
    parts = re.split(r"[,;:(\n]| [-–—] ", text[:200].translate(_MARKS))
    read = [_phrase(words) for words in map(header_key, parts) if words]
    if not read:
        return "UNVERIFIED"
    if "MADE_WORSE" in read and read[0] == "FAILED":
        return "MADE_WORSE"
    return None if read[0] == "WORKED" and len(set(read)) > 1 else read[0]


def outcome_of_close_code(code: str) -> Outcome | None:
    """Read from a ticket's close code, such as "Solved", whether its fix is known to work.

    Returns None if the code says that nothing was fixed.
    """
    if closed_unfixed(code):
        return None
    return "WORKED" if _SOLVED.match(header_key(code)) else "UNVERIFIED"


def _phrase(words: str) -> Outcome | None:
    words = words.removeprefix("it")
    return next((name for name, form in _PHRASES.items() if re.fullmatch(form, words)), None)
