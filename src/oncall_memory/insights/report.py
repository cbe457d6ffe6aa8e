"""Works out the insights report from a history. It needs no model, and does no I/O."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

from oncall_memory.insights.failures import Event, Grouping, by_time, quoted_remedies, remedies_of
from oncall_memory.insights.figures import (
    Admission,
    Breakdown,
    Counted,
    FailureFigure,
    Figure,
    Insights,
)
from oncall_memory.insights.promises import Promise
from oncall_memory.insights.wording import duration
from oncall_memory.records.action_items import UNDONE, tally
from oncall_memory.records.names import Services
from oncall_memory.text.stemming import sentences, terms
from oncall_memory.text.wording import clip, counted

_PRIORITIES = 3
_MOST_FAILURES = 20
_MOST_ROWS = 12
_FEWEST_QUARTERS = 6  # whole ones, to test for a trend
_ITEMS = re.compile(r"(?i)\b(?:actions|action items?|actionables?|follow.?ups?)\b")
_LOOKS_BACK = re.compile(
    r"(?i)\b(?:last|previous|earlier|prior) (?:post.?mortem|incident|review|outage|time)"
    r"|(?:never|were not|weren[’']t) (?:\w+ )?(?:done|implemented|completed)\b"
)


@dataclass(frozen=True)
class Scope:
    """The period, with both of its days, and the service that a report is about."""

    since: date | None = None
    until: date | None = None
    service: str | None = None


class _Member(NamedTuple):
    """An outage in a figure, and whether it is only proposed to belong there."""

    event: Event
    hours: float | None
    proposed: bool = False

    @classmethod
    def of(cls, event: Event, proposed: bool = False) -> "_Member":
        """An outage lasted as long as the longest impact that one of its records states."""
        minutes = [one.impact_minutes for one in event if one.impact_minutes is not None]
        return cls(event, max(minutes) / 60 if minutes else None, proposed)


def service_filter(typed: str | None, services: Services) -> Callable[[str | None, str], bool]:
    """Make a test of a record's service and title. The title counts only if it has no service."""
    wanted = set(terms(typed or ""))
    covers = cache(lambda name: services.covers(typed or "", name))
    return lambda name, title: (
        not typed or (covers(name) if name else bool(wanted) and wanted <= set(terms(title)))
    )


class Report:
    """The figures of one scope. `listed` is the most incidents that a figure names."""

    def __init__(
        self,
        grouping: Grouping,
        promises: Sequence[Promise],
        services: Services,
        scope: Scope,
        listed: int,
    ) -> None:
        self._reading, self._services = grouping.reading, services
        self._scope, self._listed = scope, listed
        is_ours = service_filter(scope.service, services)
        ours = [
            [member for member in failure if any(is_ours(r.service, r.title) for r in member.event)]
            for failure in (
                [*map(_Member.of, known), *(_Member.of(event, True) for event in possible)]
                for known, possible in grouping.failures
            )
        ]
        self._undated = sum(not one.event[0].occurred_at for failure in ours for one in failure)
        self._failures = [[m for m in failure if self._in_period(m.event)] for failure in ours]
        self._all = [_Member(one.event, one.hours) for failure in self._failures for one in failure]
        self._events = [member.event for member in self._all]
        self._promises: dict[str, list[Promise]] = defaultdict(list)  # by incident
        for promise in promises:
            for mention in promise.mentions:
                self._promises[mention.incident_id].append(promise)

    def figures(self) -> Insights:
        """Work out every figure. It blocks."""
        total = self._figure("All incidents", self._all)
        recurring = sorted((f for f in self._failures if len(f) > 1), key=_worth, reverse=True)
        dates = [event[0].occurred_at for event in self._events if event[0].occurred_at]
        period = f", {min(dates):%B %Y} to {max(dates):%B %Y}" if dates else ""
        of = f" of {self._scope.service}" if self._scope.service else ""
        write_ups = (one for event in self._events for one in event if one.narrative)
        return Insights(
            **vars(self._scope),
            headline=f"{counted(total.count, 'incident')}{of}{period}",
            summary=list(self._summary(total, recurring)),
            total=total,
            priorities=list(islice(self._priorities(recurring), _PRIORITIES)),
            failures=[self._failure(members) for members in recurring[:_MOST_FAILURES]],
            failure_count=len(recurring),
            by_quarter=self._by_quarter(),
            by_trigger=self._by_trigger(),
            by_service=self._by_service(),
            failing_remedies=self._failing_remedies(),
            admissions=[
                Admission(incident=_counted(_Member.of([record])), quote=quote)
                for record in sorted(write_ups, key=by_time, reverse=True)
                if (quote := _admission(record.narrative or ""))
            ][:_MOST_ROWS],
        )

    def _in_period(self, event: Event) -> bool:
        since, until, start = self._scope.since, self._scope.until, event[0].occurred_at
        if start is None:
            return not (since or until)
        return (since or date.min) <= start.date() <= (until or date.max)

    def _summary(self, total: Figure, recurring: Sequence[Sequence[_Member]]) -> Iterator[str]:
        if self._undated and (self._scope.since or self._scope.until):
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
        repeats = sum(len(members) - 1 for members in recurring)
        sure = sum(max(0, sum(not one.proposed for one in members) - 1) for members in recurring)
        yield (
            f"Repeats of an earlier failure: {sure or 'none'} known "
            f"and {repeats - sure or 'none'} proposed."
            if repeats
            else "No failure was found to have come twice. One told in other words can be missed."
        )
        if promises := self._promises_of(self._events):
            listing = sum(any(one.action_items for one in event) for event in self._events)
            yield f"Action items, from {counted(listing, 'incident')}: {_tally(promises)}."

    def _promises_of(self, events: Iterable[Event]) -> list[Promise]:
        found = (p for event in events for one in event for p in self._promises.get(one.id, ()))
        return list({promise.key: promise for promise in found}.values())

    def _figure(self, label: str, members: Sequence[_Member]) -> Figure:
        proposed = [member for member in members if member.proposed]
        sure = [member for member in members if not member.proposed]
        longest = heapq.nlargest(self._listed, members, key=lambda m: m.hours or 0)
        return Figure(
            label=label,
            summary=_in_words(sure, proposed),
            count=len(sure),
            hours=round(_sum(sure), 2),
            proposed=len(proposed),
            proposed_hours=round(_sum(proposed), 2),
            without_hours=sum(member.hours is None for member in members),
            incidents=list(map(_counted, sorted(longest, key=lambda m: by_time(m.event[0])))),
        )

    def _priorities(self, recurring: Sequence[Sequence[_Member]]) -> Iterator[FailureFigure]:
        """Yield what is most worth fixing, with no incident twice.

        While few failures are known to recur, a service that keeps breaking says more than a guess
        at which of its outages are one failure.
        """
        rivals: list[tuple[Sequence[_Member], str | None]] = [(one, None) for one in recurring]
        known = [members for members in recurring if sum(not m.proposed for m in members) > 1]
        explained = {member.event[0].id for members in known for member in members}
        for name, outages in self._of_services.items() if len(known) < _PRIORITIES else ():
            if len(outages) > 2 and explained.isdisjoint(m.event[0].id for m in outages):
                rivals.append((outages, name))
        named: set[str] = set()
        for members, service in sorted(rivals, key=lambda rival: _worth(rival[0]), reverse=True):
            if named.isdisjoint(ids := {member.event[0].id for member in members}):
                named |= ids
                yield self._failure(members, service)

    def _failure(self, members: Sequence[_Member], service: str | None = None) -> FailureFigure:
        """Describe a recurring failure or, given a `service`, its outages of any cause."""
        members = sorted(members, key=lambda member: by_time(member.event[0]))
        events, sure = [m.event for m in members], [m.event for m in members if not m.proposed]
        latest = (sure if len(sure) > 1 else events)[-1][0]
        figure = self._figure(service or latest.title, members)
        if service:
            named = "" if len(sure) == len(events) else ", going by their titles"
            summary = _in_words(members, []).replace("incidents", f"incidents of any cause{named}")
        elif len(sure) < 2:  # nothing says yet that it came back at all
            summary = "Possibly " + _in_words(members, []).replace("incidents", "times")
        else:
            summary = figure.summary
        promises = self._promises_of(reversed(events))
        left = sorted(
            (promise for promise in promises if promise.status in UNDONE),
            key=lambda promise: (promise.status != "open", -len(promise.mentions)),
        )
        return FailureFigure(
            **dict(figure) | {"summary": summary},
            kind="service" if service else "failure",
            cause="" if service else self._reading.causes.get(latest.id, ""),
            undone=left[: self._listed],
            promised=_tally(promises),
            came_back=None if service else self._came_back(members),
            remedies=[] if service else remedies_of(sure, latest.service),
            quoted_remedies=quoted_remedies(events),
        )

    def _came_back(self, members: Sequence[_Member]) -> str | None:
        for at, first in enumerate(members[:-1]):
            listed, start = self._promises_of([first.event]), first.event[0].occurred_at
            if listed and start:
                later = members[at + 1 :]
                is_sure = not any(member.proposed for member in (first, *later))
                return (
                    f"After the action items of {start:%Y-%m-%d} ({_tally(listed)}), it "
                    f"{'came' if is_sure else 'may have come'} back "
                    f"{f'{len(later):,} times' if later[1:] else 'once'}."
                )
        return None

    def _breakdown(self, rows: dict[str, list[_Member]], note: str, lack: str) -> Breakdown:
        """Make a figure of each row. `lack` says why an incident is in none."""
        shown = {member.event[0].id for members in rows.values() for member in members}
        missing = len(self._events) - len(shown)
        note += f" Not counted: {counted(missing, 'incident')} {lack}." if missing else ""
        figures = [self._figure(label, members) for label, members in rows.items()]
        return Breakdown(rows=figures, not_counted=missing, note=note.strip())

    def _by_quarter(self) -> Breakdown:
        found: dict[int, list[_Member]] = defaultdict(list)
        for event, hours, _ in self._all:
            if start := event[0].occurred_at:
                found[start.year * 4 + (start.month - 1) // 3].append(_Member(event, hours))
        quarters = range(min(found, default=0), max(found, default=-1) + 1)
        rows = {f"{at // 4} Q{at % 4 + 1}": found[at] for at in quarters}
        # The first and the last quarter may be parts of one.
        trend = _trend([len(members) for members in rows.values()][1:-1])
        return self._breakdown(rows, trend, "with no date")

    def _by_trigger(self) -> Breakdown:
        found: dict[str, list[_Member]] = defaultdict(list)
        for event, hours, _ in self._all:
            one = min(event, key=lambda record: (not record.confirmed_trigger, not record.trigger))
            if one.trigger:
                found[one.trigger].append(_Member(event, hours, not one.confirmed_trigger))
        guessed = any(member.proposed for members in found.values() for member in members)
        note = "A proposed trigger is a guess from the write-up, until a review confirms it."
        return self._breakdown(_largest(found), note * guessed, "with no trigger")

    @cached_property
    def _of_services(self) -> dict[str, list[_Member]]:
        found: dict[str | None, dict[str, _Member]] = defaultdict(dict)
        spellings: dict[str | None, str] = {}
        key_of = cache(self._services.key)
        for event, hours, _ in self._all:
            named = [record.service for record in event if record.service]
            for name in named or self._reading.subjects.get(event[0].id, []):
                spellings.setdefault(key_of(name), name)
                found[key_of(name)][event[0].id] = _Member(event, hours, not named)
        return {spellings[key]: [*members.values()] for key, members in found.items()}

    def _by_service(self) -> Breakdown:
        rows = _largest(self._of_services)
        guessed = any(member.proposed for members in rows.values() for member in members)
        note = "A write-up with no service is proposed under each product that its title names."
        return self._breakdown(rows, note * guessed, "of other services, or of none")

    def _failing_remedies(self) -> Breakdown:
        """Remedies are one if they have the same words, apart from their service's name."""
        found: dict[frozenset[str], dict[str, _Member]] = defaultdict(dict)
        wordings: dict[frozenset[str], Counter[str]] = defaultdict(Counter)
        for event, hours, _ in self._all:
            for record in event:
                for remedy in (remedy for remedy in record.remedies if remedy.failed):
                    key = _remedy_key(remedy.action, record.service)
                    found[key][event[0].id] = _Member(event, hours)
                    wordings[key][remedy.action] += 1
        rows = {}
        for key, members in found.items():
            if key and len(members) > 1:
                names = [clip(action, 120) for action, _ in wordings[key].most_common(3)]
                rows[" / ".join(names)] = [*members.values()]
        missing = sum(
            all(remedy.outcome == "UNVERIFIED" for one in event for remedy in one.remedies)
            for event in self._events
        )
        note = "" if rows else "No remedy is recorded as having failed twice."
        if missing:
            note += f" Not counted: {counted(missing, 'incident')} with no recorded outcome."
        figures = [self._figure(label, members) for label, members in _largest(rows).items()]
        return Breakdown(rows=figures, not_counted=missing, note=note.strip())


def _tally(promises: Iterable[Promise]) -> str:
    return tally(promise.status for promise in promises)


def _sum(members: Iterable[_Member]) -> float:
    return sum(member.hours or 0 for member in members)


def _worth(members: Sequence[_Member]) -> tuple[float, float]:
    """Rank a failure by its hours times its incidents, a proposed one counting as half."""
    times = sum(0.5 if member.proposed else 1 for member in members)
    return _sum(members) * times, times


def _largest(rows: dict[str, list[_Member]]) -> dict[str, list[_Member]]:
    ranked = sorted(rows.items(), key=lambda row: (-len(row[1]), -_sum(row[1]), row[0]))
    return dict(ranked[:_MOST_ROWS])


def _counted(member: _Member) -> Counted:
    first, hours = member.event[0], member.hours
    return Counted(
        id=first.id,
        title=first.title,
        occurred_at=first.occurred_at,
        source_url=first.source_url,
        hours=hours and round(hours, 2),
        proposed=member.proposed,
    )


def _in_words(sure: Sequence[_Member], proposed: Sequence[_Member]) -> str:
    """Such as "3 incidents, 5 hours; 1 proposed, 2 hours (1 with no duration)"."""
    parts = [
        name + (f", {duration(hours)}" if (hours := _sum(members)) else "")
        for name, members in (
            (counted(len(sure), "incident"), sure),
            (f"{len(proposed):,} proposed", proposed),
        )
        if members
    ]
    missing = sum(member.hours is None for member in (*sure, *proposed))
    return ("; ".join(parts) or "none") + (f" ({missing:,} with no duration)" if missing else "")


def _trend(counts: Sequence[int]) -> str:
    """Test the quarters' counts by their ranks, which one bad quarter cannot carry."""
    from scipy.stats import kendalltau

    if len(counts) < _FEWEST_QUARTERS:
        return "There are too few whole quarters to tell a trend from chance."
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
