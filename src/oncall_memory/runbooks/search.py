"""Finds the runbooks that apply to an incident report."""

import re
from collections.abc import Sequence
from contextlib import suppress

from oncall_memory.errors import UnavailableError
from oncall_memory.masking.secrets import mask
from oncall_memory.matching.embedding import embed
from oncall_memory.matching.profile import telling_terms
from oncall_memory.records.models import Observation
from oncall_memory.records.names import Services
from oncall_memory.runbooks.models import Runbook, RunbookSteps
from oncall_memory.text.digest import digest_logs
from oncall_memory.text.index import WordIndex
from oncall_memory.text.stemming import word_terms, words

_MOST_RUNBOOKS = 2
_MOST_STEPS = 30
_COMPARED = 8  # by meaning, of the closest in words
_READ = 4_000  # characters of each part of a report or a runbook
# On the mean of two cosines, of words and of embeddings. Words alone must do with less.
_ENOUGH, _ENOUGH_IN_WORDS = 0.36, 0.3
_RUNNER_UP_SHARE = 0.85
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class RunbookIndex:
    """Finds the team's runbooks that apply to an incident report."""

    def __init__(self, runbooks: Sequence[Runbook], services: Services) -> None:
        self._runbooks = {runbook.id: runbook for runbook in runbooks}
        self._services = services
        self._words = WordIndex()
        for runbook in runbooks:
            self._words.add(runbook.id, telling_terms(_indexed_text(runbook), runbook.service))

    async def matching(self, seen: Observation) -> list[RunbookSteps]:
        """Return the runbooks whose URL or alert name is in a report, or else the most similar.

        Another service's runbook matches only by its URL.
        """
        if not self._runbooks:
            return []
        logs = digest_logs(seen.logs[-50 * _READ :], 100).text
        parts = [seen.title, "\n".join(seen.symptoms), seen.description, logs]
        report = mask("\n".join(part[:_READ] for part in parts if part))
        named = {word.rstrip(".:").casefold() for word in re.findall(r"[\w:-]+", report)}
        addresses = {url.rstrip("/.") for url in re.findall(r"https?://[^\s)>\"']+", report)}
        everything = self._runbooks.values()
        ours = [
            runbook
            for runbook in everything
            if not (runbook.service and seen.service)
            or self._services.same(runbook.service, seen.service)
        ]
        found = [r for r in everything if (r.source_url or "").rstrip("/") in addresses]
        found = found or [r for r in ours if _is_named(r, named)]
        found = sorted(found, key=lambda r: not r.service) or await self._closest(
            seen, report, ours
        )
        return [_steps_of(runbook) for runbook in found[:_MOST_RUNBOOKS]]

    async def _closest(
        self, seen: Observation, report: str, ours: Sequence[Runbook]
    ) -> list[Runbook]:
        """Return the runbooks among `ours` that resemble the report, by words and embeddings."""
        in_words = self._words.cosines(telling_terms(report, seen.service), [r.id for r in ours])
        near = sorted(zip(in_words, ours, strict=True), key=lambda pair: -pair[0])[:_COMPARED]
        # One word in common, such as a product's name, makes no match.
        told = _whole_terms(report)
        near = [
            (w, r)
            for w, r in near
            if len(told & _whole_terms(_indexed_text(r))) >= min(2, len(told))
        ]
        if not (near and told):
            return []
        enough = _ENOUGH_IN_WORDS
        with suppress(UnavailableError):
            texts = [text for _, r in near for text in (r.title, f"{r.title}. {_description(r)}")]
            vectors = await embed([_HUMP.sub(" ", text) for text in (seen.title, report, *texts)])
            if vectors[1].any():
                meaning = (vectors[2:] @ vectors[:2].T).reshape(len(near), 4).max(axis=1)
                near = [((w + float(m)) / 2, r) for (w, r), m in zip(near, meaning, strict=True)]
                enough = _ENOUGH
        near.sort(key=lambda pair: -pair[0])
        return [r for score, r in near if score >= max(enough, _RUNNER_UP_SHARE * near[0][0])]


def _indexed_text(runbook: Runbook) -> str:
    return "\n".join([runbook.title, runbook.title, *runbook.alerts, _description(runbook)])


def _whole_terms(text: str) -> set[str]:
    """Return a text's search terms: one for each word, or each part of a long alert name."""
    split = map(word_terms, words(text))
    return {term for parts in split for term in (parts if len(parts) > 3 else parts[:1])}


def _description(runbook: Runbook) -> str:
    return (runbook.about or runbook.steps[0])[:_READ]


def _is_named(runbook: Runbook, words: set[str]) -> bool:
    """Whether the name of one of a runbook's alerts is among a report's `words`.

    A two-part CamelCase name inside a longer title, as in "Restore PostgreSQL", is taken for a
    product and ignored.
    """
    return any(
        name.casefold() in words
        for name in runbook.alerts
        if name == runbook.title or name not in runbook.title or len(_HUMP.findall(name)) > 1
    )


def _steps_of(runbook: Runbook) -> RunbookSteps:
    return RunbookSteps(
        id=runbook.id,
        title=runbook.title,
        source_url=runbook.source_url,
        steps=runbook.steps[:_MOST_STEPS],
        more_steps=max(0, len(runbook.steps) - _MOST_STEPS),
    )
