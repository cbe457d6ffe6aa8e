"""A heuristic for queries that give away their answer. docs/measuring.md has its error rates."""

import re
from collections.abc import Set

from oncall_memory.evaluation.replay.vocabulary import BOILERPLATE, SYMPTOMS
from oncall_memory.incidents import Incident, category_key
from oncall_memory.text import terms

_CHARACTERS = 20_000  # read of each field
_RESTATED = 0.8  # the share of the cause's words that makes a query a restatement of it

_ATTRIBUTION = re.compile(
    r"\b(?:(?:root[ -]cause|rca)(?: was| is|:)|cause(?: was| is|:)|caused by|due to|because"
    r"|(?:traced|tracked|attributed)(?: \w+){0,2} to|result of|triggered by|turned out)"
    r"((?:[^.;!?\n]|\.(?=\w)){1,200})",
    re.IGNORECASE,
)

# "Does not load" and "only half succeed" report symptoms in words that `terms` drops.
_SHORTFALL = re.compile(r"\b(?:not|no|nobody|cannot|only|instead)\b|n['’]t\b", re.IGNORECASE)


def giveaway(incident: Incident) -> str | None:
    """Why what was seen of this incident states its cause, or None. Logs are fair evidence."""
    stated = [incident.root_cause] if incident.root_cause else incident.contributing_factors
    if not stated and not incident.category:
        return None
    ignored = BOILERPLATE | _words(incident.service or "")
    cause = _words(" ".join(stated)) - ignored
    label = _words(category_key(incident.category) or "") - ignored
    query = "\n".join((incident.title, incident.description, *incident.symptoms))[:_CHARACTERS]

    if len(cause) >= 2 and len(cause & _words(query)) >= _RESTATED * len(cause):
        return "What was seen restates the cause almost word for word."

    for match in _ATTRIBUTION.finditer(query):
        blamed = _words(match[1]) - ignored
        named_label = label - SYMPTOMS and label <= blamed
        if named_label or _mostly_from(blamed - SYMPTOMS, cause):
            return f"What was seen attributes the cause: “{match[0].strip()}”."

    title = _words(incident.title) - _words(incident.service or "")
    logged = _words(incident.logs)
    if len(label) >= 2 and label <= title and not label <= logged | SYMPTOMS:
        return f"The title spells out the category {incident.category}."
    symptomatic = title & SYMPTOMS or _SHORTFALL.search(incident.title)
    if not symptomatic and _mostly_from(title - ignored - logged, cause):
        return "The title names no symptom, and its words come from the cause."
    return None


def _words(text: str) -> set[str]:
    return set(terms(text[:_CHARACTERS]))


def _mostly_from(words: Set[str], cause: Set[str]) -> bool:
    shared = len(words & cause)
    return shared >= 2 and 2 * shared >= len(words)
