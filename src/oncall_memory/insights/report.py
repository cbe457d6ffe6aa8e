"""Works out the insights report from a history. It needs no model, and does no I/O."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from itertools import chain, islice

from oncall_memory.diagnosis.answer.citing import plain_quote
from oncall_memory.insights.failures import (
    Grouping,
    Outage,
    by_time,
    hours_of,
    outages_by_service,
    quoted_remedies,
    remedies_of,
)
from oncall_memory.insights.models import (
    Admission,
    Breakdown,
    CountedIncident,
    FailureFigure,
    Figure,
    Insights,
    ItemMention,
    Promise,
)
from oncall_memory.insights.wording import duration, lasting
from oncall_memory.records.action_items import UNDONE, tally
from oncall_memory.records.models import Incident
from oncall_memory.records.names import Services
from oncall_memory.text.stemming import sentences, terms
from oncall_memory.text.wording import clip, counted

_PRIORITIES = 3
_KEEPS_BREAKING = 5  # outages of any cause, from which a service can be a priority
_MOST_FAILURES = 20
_MOST_ROWS = 12
_FEWEST_QUARTERS = 6  # whole ones, to test for a trend
_DATED_TITLE = re.compile(r"^(?:Incident(?: on)? )?\d{4}-\d\d-\d\d ?[-–:] ")
_ITEMS = re.compile(r"(?i)\b(?:actions|action items?|actionables?|follow.?ups?)\b")
_LOOKS_BACK = re.compile(
    r"(?i)\b(?:last|previous|earlier|prior) (?:post.?mortem|incident|review|outage|time)"
    r"|(?:never|were not|weren[’']t) (?:\w+ )?(?:done|implemented|completed)\b"
)


@dataclass(frozen=True)
class Scope:
    """The date range, inclusive, and the service that an insights report covers."""

    since: date | None = None
    until: date | None = None
    service: str | None = None

    def holds(self, outage: Outage) -> bool:
        """Whether the outage is known to have begun in the period."""
        start, since, until = outage.first.occurred_at, self.since, self.until
        return start is not None and (since or date.min) <= start.date() <= (until or date.max)


def service_filter(
    typed: str | None, services: Services
) -> Callable[[Iterable[Incident | ItemMention]], bool]:
    """Return a predicate for whether any of a list of incidents is on the service `typed`.

    An incident with no service passes if its title names it. If `typed` is empty, all pass.
    """
    wanted = set(terms(typed or ""))
    covers = cache(lambda name: services.covers(typed or "", name))

    def is_ours(one: Incident | ItemMention) -> bool:
        if one.service:
            return covers(one.service)
        return bool(wanted) and wanted <= set(terms(one.title))

    return lambda records: not typed or any(map(is_ours, records))


class InsightsBuilder:
    """Computes the insights report. `listed` is the most incidents to list in any one row."""

    def __init__(
        self,
        grouping: Grouping,
        promises: Sequence[Promise],
        services: Services,
        scope: Scope,
        listed: int,
    ) -> None:
        self._causes, self._scope, self._listed = grouping.reading.causes, scope, listed
        self._all: list[Outage] = []
        self._recurring: list[list[Outage]] = []
        self._undated = 0
        is_ours = service_filter(scope.service, services)
        for outages in grouping.failures:
            if scope.service:
                outages = [o for o in outages if is_ours(o.records)]
            if scope.since or scope.until:
                self._undated += sum(not outage.first.occurred_at for outage in outages)
                outages = list(filter(scope.holds, outages))
            if len(outages) > 1:
                self._recurring.append(outages)
            # That it is a repeat is proposed, but not that it happened.
            self._all += [o._replace(proposed=False) if o.proposed else o for o in outages]
        self._recurring.sort(key=_priority, reverse=True)
        self._by_service = outages_by_service(self._all, grouping.reading.subjects, services)
        self._promises: dict[str, list[Promise]] = defaultdict(list)  # by incident
        for promise in promises:
            for mention in promise.mentions:
                self._promises[mention.incident_id].append(promise)

    def build(self) -> Insights:
        """Compute the whole insights report. It blocks."""
        total = self._figure("All incidents", self._all)
        dates = [start for outage in self._all if (start := outage.first.occurred_at)]
        period = f", {min(dates):%B %Y} to {max(dates):%B %Y}" if dates else ""
        of = f" of {self._scope.service}" if self._scope.service else ""
        admissions = [
            (record, quote)
            for outage in self._all
            for record in outage.records
            if record.narrative and (quote := _admission(record.narrative))
        ]
        return Insights(
            **vars(self._scope),
            headline=f"{counted(total.count, 'incident')}{of}{period}",
            summary=list(self._summary(total)),
            total=total,
            priorities=list(islice(self._priorities(), _PRIORITIES)),
            failures=[self._failure(outages) for outages in self._recurring[:_MOST_FAILURES]],
            failure_count=len(self._recurring),
            by_quarter=self._quarters(),
            by_trigger=self._triggers(),
            by_service=self._breakdown(
                _largest(self._by_service),
                lack="of other services, or of none",
                proposal="A write-up with no service is proposed under each product in its title.",
            ),
            failing_remedies=self._failing_remedies(),
            admissions=[
                Admission(incident=_counted(Outage.of([record])), quote=quote)
                for record, quote in heapq.nlargest(_MOST_ROWS, admissions, lambda a: by_time(a[0]))
            ],
        )

    def _summary(self, total: Figure) -> Iterator[str]:
        if self._undated:
            yield f"Left out for want of a date: {counted(self._undated, 'incident')}."
        if not total.count:
            return
        if total.hours:
            longest = max(total.incidents, key=lambda one: one.hours or 0)
            yield (
                f"Impact is known for {total.count - total.without_hours:,} of them, and comes to "
                f"{duration(total.hours)}. The longest, “{clip(longest.title, 120)}”, lasted "
                f"{duration(longest.hours)}."
            )
        else:
            yield "None of them states how long users were affected, so no hours are counted."
        repeats = sum(len(outages) - 1 for outages in self._recurring)
        sure = sum(len(_known(outages)[1:]) for outages in self._recurring)
        yield (
            f"Repeats of an earlier failure: {sure or 'none'} known "
            f"and {repeats - sure or 'none'} proposed."
            if repeats
            else "No failure was found to have come twice. One told in other words can be missed."
        )
        if promises := self._promises_of(self._all):
            listing = _with_items(self._all)
            yield f"Action items, from {counted(listing, 'incident')}: {_tally(promises)}."

    def _promises_of(self, outages: Iterable[Outage]) -> list[Promise]:
        records = (record for outage in outages for record in outage.records)
        return list({p.key: p for one in records for p in self._promises.get(one.id, ())}.values())

    def _figure(self, label: str, outages: Sequence[Outage], *, causes: bool = False) -> Figure:
        """Make a report row that counts these outages. `causes` adds each incident's cause."""
        known, proposed = _known(outages), [outage for outage in outages if outage.proposed]
        longest = heapq.nlargest(self._listed, outages, key=lambda outage: outage.hours or 0)
        parts = (counted(len(known), "incident"), known), (f"{len(proposed):,} proposed", proposed)
        return Figure(
            label=label,
            summary=_in_words(*parts),
            count=len(known),
            hours=hours_of(known) or 0,
            proposed=len(proposed),
            proposed_hours=hours_of(proposed) or 0,
            without_hours=sum(outage.hours is None for outage in outages),
            incidents=[
                _counted(outage, self._cause(outage.first) if causes else "")
                for outage in sorted(longest, key=lambda outage: by_time(outage.first))
            ],
        )

    def _cause(self, record: Incident) -> str:
        """Return an incident's cause, in quotation marks if it is quoted from its postmortem."""
        cause = self._causes.get(record.id, "")
        if not cause or cause == record.root_cause:
            return clip(cause, 260)
        return f"“{clip(plain_quote(cause.partition(' … ')[0]), 200)}”"

    def _priorities(self) -> Iterator[FailureFigure]:
        """Yield the recurring failures most worth fixing, costliest first, with no overlap.

        If few failures are known to recur, services with many outages are ranked among them.
        """
        rivals: list[tuple[list[Outage], str | None]] = [(one, None) for one in self._recurring]
        known = [outages for outages in self._recurring if len(_known(outages)) > 1]
        explained = _ids(chain(*known))
        for name, outages in self._by_service.items() if len(known) < _PRIORITIES else ():
            if len(outages) >= _KEEPS_BREAKING and explained.isdisjoint(_ids(outages)):
                rivals.append((outages, name))
        named: set[str] = set()
        for outages, service in sorted(rivals, key=lambda rival: _priority(rival[0]), reverse=True):
            if named.isdisjoint(_ids(outages)):
                named |= _ids(outages)
                yield self._failure(outages, service)

    def _failure(self, outages: list[Outage], service: str | None = None) -> FailureFigure:
        """Summarise a recurring failure's outages for the report, or a service's if given."""
        known = [] if service else _known(outages)
        is_one = len(known) > 1  # or else only each incident's own cause is worth telling
        latest = (known if is_one else outages)[-1].first
        label = service or _DATED_TITLE.sub("", latest.title)
        figure, count = self._figure(label, outages, causes=not is_one), len(outages)
        notes = [f"The latest was in {latest.occurred_at:%B %Y}."] if latest.occurred_at else []
        if service:
            summary = _in_words((f"{count:,} incidents of any cause", outages))
            notes += ["They are counted by its name in their titles."] if figure.proposed else []
        elif not is_one:
            summary = _in_words((f"{count:,} incidents that look alike", outages))
            notes.append("Nobody has confirmed that they have one cause.")
        else:
            summary = figure.summary
        promises = self._promises_of(reversed(outages))
        left = [promise for promise in promises if promise.status in UNDONE]
        left.sort(key=lambda promise: (promise.status != "open", -len(promise.mentions)))
        listing = _with_items(outages)
        whose = f", from {listing:,} of the {count:,} incidents"
        return FailureFigure(
            **dict(figure) | {"summary": summary},
            kind="service" if service else "failure",
            note=" ".join(notes),
            cause=self._cause(latest) if is_one else "",
            undone=left[: self._listed],
            promised=_tally(promises) + (whose if 0 < listing < count / 2 else ""),
            came_back=None if service else self._came_back(outages),
            remedies=remedies_of(known, latest.service),
            quoted_remedies=quoted_remedies(outages),
        )

    def _came_back(self, outages: list[Outage]) -> str | None:
        """Say how often a failure returned after its first write-up with action items."""
        for at, outage in enumerate(outages[:-1]):
            listed, start = self._promises_of([outage]), outage.first.occurred_at
            if listed and start:
                later = outages[at + 1 :]
                is_known = not any(one.proposed for one in (outage, *later))
                return (
                    f"After the action items of {start:%Y-%m-%d} ({_tally(listed)}), "
                    f"{'it came back' if is_known else 'something like it happened'} "
                    f"{f'{len(later):,} times' if later[1:] else 'once'}."
                )
        return None

    def _breakdown(
        self, rows: dict[str, list[Outage]], *, lack: str, note: str = "", proposal: str = ""
    ) -> Breakdown:
        """Make a report table from outages grouped by row label.

        For the table's footnote, `lack` says why some incidents are in no row, and `proposal`
        explains the unconfirmed counts.
        """
        figures = [self._figure(label, outages) for label, outages in rows.items()]
        shown = _ids(chain(*rows.values()))
        missing = sum(outage.first.id not in shown for outage in self._all)
        note += proposal if any(figure.proposed for figure in figures) else ""
        note += f" Not counted: {counted(missing, 'incident')} {lack}." if missing else ""
        return Breakdown(rows=figures, not_counted=missing, note=note.strip())

    def _quarters(self) -> Breakdown:
        found: dict[int, list[Outage]] = defaultdict(list)
        for outage in self._all:
            if start := outage.first.occurred_at:
                found[start.year * 4 + (start.month - 1) // 3].append(outage)
        quarters = range(min(found, default=0), max(found, default=-1) + 1)
        rows = {f"{at // 4} Q{at % 4 + 1}": found[at] for at in quarters}
        # The first and the last quarter may be parts of one.
        trend = _trend([len(outages) for outages in rows.values()][1:-1])
        return self._breakdown(rows, lack="with no date", note=trend)

    def _triggers(self) -> Breakdown:
        found: dict[str, list[Outage]] = defaultdict(list)
        for records, hours, _ in self._all:
            one = min(records, key=lambda r: (not r.confirmed_trigger, not r.trigger))
            if one.trigger:
                found[one.trigger].append(Outage(records, hours, not one.confirmed_trigger))
        proposal = "A proposed trigger is a guess from the write-up, until a review confirms it."
        return self._breakdown(_largest(found), lack="with no trigger", proposal=proposal)

    def _failing_remedies(self) -> Breakdown:
        """Make the report table of remedies that failed in more than one outage."""
        found: dict[frozenset[str], dict[str, Outage]] = defaultdict(dict)
        wordings: dict[frozenset[str], list[str]] = defaultdict(list)
        with_outcome = set()
        for outage in self._all:
            for record in outage.records:
                for remedy in record.remedies:
                    if remedy.outcome != "UNVERIFIED":
                        with_outcome.add(outage.first.id)
                    if remedy.failed and (key := _remedy_key(remedy.action, record.service)):
                        found[key][outage.first.id] = outage
                        wordings[key].append(remedy.action)
        rows = {}
        for key in heapq.nlargest(_MOST_ROWS, found, key=lambda key: len(found[key])):
            if len(found[key]) > 1:
                names = (clip(text, 120) for text, _ in Counter(wordings[key]).most_common(3))
                rows[" / ".join(names)] = [*found[key].values()]
        missing = len(self._all) - len(with_outcome)
        note = "" if rows else "No remedy is recorded as having failed twice."
        if missing:
            note += f" Not counted: {counted(missing, 'incident')} with no recorded outcome."
        figures = [self._figure(label, outages) for label, outages in _largest(rows).items()]
        return Breakdown(rows=figures, not_counted=missing, note=note.strip())


def _known(outages: Iterable[Outage]) -> list[Outage]:
    return [outage for outage in outages if not outage.proposed]


def _ids(outages: Iterable[Outage]) -> set[str]:
    return {record.id for outage in outages for record in outage.records}


def _with_items(outages: Iterable[Outage]) -> int:
    return sum(any(record.action_items for record in outage.records) for outage in outages)


def _tally(promises: Iterable[Promise]) -> str:
    return tally(promise.status for promise in promises)


def _priority(outages: Sequence[Outage]) -> tuple[float, float]:
    """Rank a recurring failure by hours times count, then count. A proposed repeat counts half."""
    times = sum(0.5 if outage.proposed else 1 for outage in outages)
    return (hours_of(outages) or 0) * times, times


def _largest(rows: dict[str, list[Outage]]) -> dict[str, list[Outage]]:
    ranked = sorted(rows.items(), key=lambda row: (-len(row[1]), -(hours_of(row[1]) or 0), row[0]))
    return dict(ranked[:_MOST_ROWS])


def _counted(outage: Outage, cause: str = "") -> CountedIncident:
    return CountedIncident(
        id=outage.first.id,
        title=outage.first.title,
        occurred_at=outage.first.occurred_at,
        hours=hours_of([outage]),
        cause=cause,
        source_url=outage.first.source_url,
        proposed=outage.proposed,
    )


def _in_words(*parts: tuple[str, Sequence[Outage]]) -> str:
    """Format (count text, outages) pairs with their hours, as in "3 incidents, 5 hours"."""
    said = "; ".join(lasting(count, hours_of(outages)) for count, outages in parts if outages)
    missing = sum(outage.hours is None for _, outages in parts for outage in outages)
    return (said or "none") + (f" ({missing:,} with no duration)" if missing else "")


def _trend(counts: Sequence[int]) -> str:
    """Say whether quarterly incident counts rise or fall significantly, by Kendall's tau."""
    if len(counts) < _FEWEST_QUARTERS:
        return "There are too few whole quarters to tell a trend from chance."
    from scipy.stats import kendalltau

    tau, p = kendalltau(range(len(counts)), counts) if len(set(counts)) > 1 else (0, 1)
    if p >= 0.05:
        return "The number of incidents shows no trend that chance would not explain."
    return (
        f"Recorded incidents {'rose' if tau > 0 else 'fell'} over the period, by more than chance "
        f"explains (p {'< 0.001' if p < 0.001 else f'= {p:.3f}'}). That can also be a change in "
        "what is written up."
    )


@lru_cache(maxsize=50_000)
def _remedy_key(action: str, service: str | None) -> frozenset[str]:
    return frozenset(terms(action[:1000])) - set(terms(service or ""))


@lru_cache(maxsize=50_000)
def _admission(write_up: str) -> str | None:
    """Find a sentence that looks back on the action items of an earlier incident."""
    for sentence in sentences(write_up) if _LOOKS_BACK.search(write_up) else ():
        if _LOOKS_BACK.search(sentence) and _ITEMS.search(sentence):
            return clip(sentence.lstrip("-*• "), 400)
    return None
