"""Scores how well the search finds the right past incidents for labelled test reports."""

from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from pydantic import Field

from oncall_memory.diagnosis.models import Confidence
from oncall_memory.diagnosis.pipeline import conclude, gather
from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evals.first_reports import Names, find_records, read_reports
from oncall_memory.llm.protocol import Gateway
from oncall_memory.records.models import FrozenModel, Incident, Observation, OptionalText
from oncall_memory.retrieval.candidates import began_after
from oncall_memory.retrieval.history import IncidentIndex

_NAMED = 3  # missing records that a note names
_BANDS = 5


class LabelledReport(Observation):
    """An incident report for testing search, labelled with the incidents that it should find."""

    relevant: Names
    related: Names = Field(default=[], description="Others that a responder would want.")
    file: OptionalText = Field(default=None, description="Its own record, which is kept from it.")
    corpus: str | None = None


def read_pages(path: Path, corpus: str | None = None) -> list[LabelledReport]:
    """Read a file of labelled incident reports, keeping only those of `corpus` if given."""
    pages = read_reports(path, LabelledReport)
    if not (chosen := [page for page in pages if corpus in (None, page.corpus)]):
        known = ", ".join(sorted({page.corpus for page in pages if page.corpus})) or "none"
        raise InputError(f"{path} has no report of the corpus {corpus}. Its corpora: {known}.")
    return chosen


def match_to_history(
    pages: Sequence[LabelledReport], history: Collection[Incident]
) -> tuple[list[LabelledReport], list[str]]:
    """Resolve the incident names in labelled reports to ids, with warnings about unknown ones.

    A report is left out if none of the incidents that it should find is in the history.
    """
    names = (name for page in pages for name in (*page.relevant, *page.related, page.file))
    found = find_records(filter(None, names), history)

    def ids(names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(id for name in names if (id := found[name])))

    def by_id(page: LabelledReport) -> LabelledReport:
        own = page.file and (found[page.file] or page.file)
        named = {"relevant": ids(page.relevant), "related": ids(page.related), "file": own}
        return page.model_copy(update=named)

    matched = [by_id(page) for page in pages if ids(page.relevant) or not page.relevant]
    notes = []
    if missing := [name for name, id in found.items() if id is None]:
        more = f" and {len(missing) - _NAMED:,} more" if len(missing) > _NAMED else ""
        notes.append(f"Not among the resolved incidents: {', '.join(missing[:_NAMED])}{more}.")
    if left_out := len(pages) - len(matched):
        notes.append(f"Reports left out, since none of their incidents is there: {left_out:,}.")
    if left_out and not any(page.relevant for page in matched):
        raise InputError(f"{notes[0]} Import the history first, and name incidents by their ids.")
    return matched, notes


class ReportAnswer(FrozenModel):
    """The past incidents found for one test report, beside those that should have been found."""

    title: str
    relevant: list[str] = Field(description="Those in the history when it was asked.")
    related: list[str] = []
    precedents: dict[str, float | None] = Field(description="Best first, with probabilities.")
    in_prompt: list[str]
    citations: list[str]
    leads: list[str]
    confidence: Confidence
    recalled_by: str
    error: str | None

    def any_right(self, ids: Iterable[str]) -> bool:
        return not set(self.relevant).isdisjoint(ids)

    @property
    def useful(self) -> set[str]:
        """The ids of past incidents labelled as the test report's own failure or a related one."""
        return {*self.relevant, *self.related}


class Share(FrozenModel):
    """A count out of a total."""

    count: int
    of: int

    @classmethod
    def among(cls, outcomes: Iterable[object]) -> "Share":
        """Count the outcomes that are true."""
        listed = list(map(bool, outcomes))
        return cls(count=sum(listed), of=len(listed))

    def __str__(self) -> str:
        percent = f" ({self.count / self.of:.0%})" if self.of else ""
        return f"{self.count:,} of {self.of:,}{percent}"


class Band(FrozenModel):
    """A calibration bin: how often matches with a probability in this range were right."""

    low: float
    high: float
    mean: float | None
    right: Share


class PageScores(FrozenModel):
    """How often the diagnoses of labelled test reports found the right past incidents."""

    first: Share = Field(title="Right incident first")
    cited_or_lead: Share = Field(title="Right incident cited or a lead")
    cited: Share = Field(title="Right incident cited")
    in_prompt: Share = Field(title="Right incident in the model's prompt")
    only_wrong_cited: Share = Field(title="Only wrong incidents cited")
    useful_shown: Share = Field(title="Right or related one cited or a lead")
    cited_neither: Share = Field(title="One cited that is neither")
    cited_when_absent: Share = Field(title="Anything cited, with no right one there")
    lead_when_absent: Share = Field(title="Any lead, with no right one there")
    high_right: Share = Field(title="`high` is right")
    reliability: list[Band]
    notes: list[str]
    answers: list[ReportAnswer]

    def measures(self) -> Iterator[tuple[str, Share]]:
        """Yield each metric's display title and its count out of a total."""
        for name, field in PageScores.model_fields.items():
            if field.title:
                yield field.title, getattr(self, name)


async def evaluate_pages(
    pages: Sequence[LabelledReport],
    history: IncidentIndex,
    gateway: Gateway | None,
    progress: Callable[[int, int], None],
) -> PageScores:
    """Diagnose labelled test reports, and score how often the right past incidents are found."""
    if not len(history):
        raise InputError("The ledger has no resolved incident. Run `oncall import PATH` first.")
    matched, notes = match_to_history(pages, list(history))
    total, answers = sum(2 if page.relevant and not page.file else 1 for page in matched), []
    async for answer in ask_pages(matched, history, gateway):
        answers.append(answer)
        progress(len(answers), total)
    return score_pages(answers, notes)


async def ask_pages(
    pages: Sequence[LabelledReport], history: IncidentIndex, gateway: Gateway | None = None
) -> AsyncIterator[ReportAnswer]:
    """Diagnose each labelled test report, using only the incidents that came before it.

    `history` is changed meanwhile, so nothing else may use it; Hindsight's index is not. An
    invented report (one with no `file`) is diagnosed again without its `relevant` incidents, to
    test for false matches.
    """
    records = list(history)
    try:
        for page in pages:
            earlier = [one for one in records if one.id != page.file and not began_after(one, page)]
            await _hold_only(history, earlier)
            yield await _ask(page, history, gateway)
            if page.relevant and not page.file:
                await _hold_only(history, [one for one in earlier if one.id not in page.relevant])
                yield await _ask(page, history, gateway)
    finally:
        await _hold_only(history, records)


async def _hold_only(history: IncidentIndex, records: Sequence[Incident]) -> None:
    for id in {one.id for one in history} - {one.id for one in records}:
        history.remove(id)
    for record in records:
        if not history.get(record.id):
            history.add(record)
    with suppress(UnavailableError):  # each answer is then by words alone, as a user's would be
        await history.embed_all()


def score_pages(answers: Sequence[ReportAnswer], notes: Sequence[str] = ()) -> PageScores:
    """Compute how often test reports' diagnoses found the right past incidents, or wrong ones."""
    present = [asked for asked in answers if asked.relevant]
    absent = [asked for asked in answers if not asked.relevant]
    notes = list(notes)
    if by_keyword := sum(asked.recalled_by != "hindsight" for asked in answers):
        notes.append(f"Hindsight did not answer for {by_keyword:,} of {len(answers):,} diagnoses.")
    if errors := [asked.error for asked in answers if asked.error]:
        notes.append(f"Diagnoses that failed, and cite nothing: {len(errors):,}. {errors[0]}")
    judged = [
        (probability, id in asked.relevant)
        for asked in answers
        for id, probability in asked.precedents.items()
        if probability is not None
    ]
    return PageScores(
        first=Share.among(a.any_right(list(a.precedents)[:1]) for a in present),
        cited_or_lead=Share.among(a.any_right(a.citations + a.leads) for a in present),
        cited=Share.among(a.any_right(a.citations) for a in present),
        in_prompt=Share.among(a.any_right(a.in_prompt) for a in present),
        only_wrong_cited=Share.among(a.citations and not a.any_right(a.citations) for a in present),
        useful_shown=Share.among(a.useful & {*a.citations, *a.leads} for a in answers if a.useful),
        cited_neither=Share.among(set(a.citations) - a.useful for a in answers),
        cited_when_absent=Share.among(a.citations for a in absent),
        lead_when_absent=Share.among(a.leads for a in absent),
        high_right=Share.among(
            a.any_right(a.citations[:1]) for a in answers if a.confidence == "high"
        ),
        reliability=reliability(judged),
        notes=notes,
        answers=list(answers),
    )


def reliability(judged: Sequence[tuple[float, bool]]) -> list[Band]:
    """Bin (predicted probability, was right) pairs into five ranges, to check calibration."""
    bands = []
    for band in range(_BANDS):
        inside = [pair for pair in judged if min(int(pair[0] * _BANDS), _BANDS - 1) == band]
        mean = round(fmean(probability for probability, _ in inside), 3) if inside else None
        right = Share.among(right for _, right in inside)
        bands.append(Band(low=band / _BANDS, high=(band + 1) / _BANDS, mean=mean, right=right))
    return bands


def score_lines(scores: PageScores) -> Iterator[str]:
    """Format the scores of the incident search as text tables for a terminal."""
    for title, share in scores.measures():
        yield f"{title:<42}{share}"
    yield f"\n{'Probability':<14}{'Mean':<7}Precedents that were right"
    for band in scores.reliability:
        mean = "" if band.mean is None else f"{band.mean:.2f}"
        yield f"{f'{band.low:.1f} to {band.high:.1f}':<14}{mean:<7}{band.right}"
    yield from (f"\n{note}" for note in scores.notes)


async def _ask(
    page: LabelledReport, history: IncidentIndex, gateway: Gateway | None
) -> ReportAnswer:
    evidence = await gather(page.seen(), history)
    answer = (await conclude(evidence, gateway)).recommendation
    return ReportAnswer(
        title=evidence.seen.title,
        relevant=[id for id in page.relevant if history.get(id)],
        related=[id for id in page.related if history.get(id)],
        precedents={precedent.id: precedent.probability for precedent in evidence.precedents},
        in_prompt=[precedent.id for precedent in evidence.context],
        citations=answer.citations,
        leads=[id for lead in answer.leads for id in lead.citations],
        confidence=answer.confidence,
        recalled_by=evidence.recalled_by,
        error=answer.error.message if answer.error else None,
    )
