"""Finds the lines of an incident report that come from a form, a template or a tool.

People do not write the same sentence twice, so a line that tells of no trouble, and that reports of
other failures hold too, says only which form was filled in.
"""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Container, Iterable

from oncall_memory.matching.failures.passages import title_words
from oncall_memory.matching.profile import telling_terms
from oncall_memory.records.models import Incident, Observation
from oncall_memory.text.digest import error_lines
from oncall_memory.text.signature import extract_signature
from oncall_memory.text.stemming import sentences

_READ = 12_000  # characters of a description, and of logs
_FORM_LINES = 2  # in common with a single report, from which they are a form and no coincidence
_FILLED_IN = re.compile(r"\b[a-z]*+\d\w*", re.ASCII)
_EVENT = re.compile(r"\d\d:\d\d:\d\d|\blevel\b|\b(?:DEBUG|INFO|WARN)")
_WORD = re.compile(r"[^\W\d_]+")


def without_lines(text: str, keys: Container[str]) -> str:
    """Remove from the text each sentence or log line whose `line_key` hash is in `keys`."""
    kept = (
        " ".join(part for part in sentences(line) if line_key(part) not in keys)
        for line in text.splitlines()
    )
    return "\n".join(filter(None, kept))


def lines_of(seen: Observation) -> dict[str, str]:
    """Split a report into sentences and log lines, keyed by their `line_key` hashes."""
    parts = ("\n".join(seen.symptoms), seen.description, seen.logs)
    return {line_key(line): line for part in parts for line in sentences(part[:_READ])}


def line_key(line: str) -> str:
    """Hash a line so that its numbers, times and ids make no difference."""
    fixed = "".join(_WORD.findall(_FILLED_IN.sub("", line.casefold())))
    return f"{zlib.crc32(fixed.encode(errors='replace')):x}"


def find_boilerplate(
    seen: Observation, holders_of: Callable[[str], Iterable[Incident]]
) -> tuple[set[str], set[str]]:
    """Find a report's template lines, and the past incidents that used the same template.

    Returns the lines' hashes and the incidents' ids. `holders_of` looks up the past incidents that
    contain a line, by its hash.
    """
    shared: dict[str, list[Incident]] = {}
    for key, line in lines_of(seen).items():
        others = [past for past in holders_of(key) if _of_another_failure(line, seen, past)]
        if others and not (error_lines(line) or extract_signature(line).identifiers):
            shared[key] = others
    counts = Counter(past.id for others in shared.values() for past in others)
    forms = {id for id, count in counts.items() if count >= _FORM_LINES}
    lines = {
        key
        for key, others in shared.items()
        if len({title_words(past.title) for past in others}) > 1
        or any(past.id in forms for past in others)
    }
    return lines, forms


def _of_another_failure(line: str, seen: Observation, past: Incident) -> bool:
    """Whether the titles of two reports that share a line tell of different failures."""
    if _EVENT.search(line):  # it may be the very sign of a failure, so no word may be shared
        now, then = (set(telling_terms(one.title, seen.service)) for one in (seen, past))
        return now.isdisjoint(then)
    return title_words(seen.title) != title_words(past.title)
