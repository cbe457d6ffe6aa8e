"""Everything that an answer may draw on, taken from the history at one moment."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import Field

from oncall_memory.diagnosis import controls
from oncall_memory.diagnosis.answers import Precedent, Recall
from oncall_memory.diagnosis.arm import WITH_MEMORY, Arm
from oncall_memory.diagnosis.causes import dissenters
from oncall_memory.diagnosis.history import IncidentIndex
from oncall_memory.diagnosis.precedents import recall_precedents
from oncall_memory.diagnosis.recall import memory_query
from oncall_memory.errors import UnavailableError
from oncall_memory.incidents import Observation
from oncall_memory.masking import mask
from oncall_memory.matching import Profile, profile_of
from oncall_memory.memory import Query, Reflecting
from oncall_memory.text import shorten

_IN_CONTEXT = 3
_BOOSTED = 2
_REFLECT_DEADLINE = 30.0
_LARGE_TEXT = 20_000  # characters, from which the work on a report leaves the event loop

Result = TypeVar("Result")


class Evidence(Recall):
    seen: Observation = Field(description="Masked.")
    arm: Arm
    labels: list[str] = []
    context: list[Precedent] = Field(default=[], description="What the model is to be shown.")
    checked_against: list[Precedent] = Field(
        default=[], description="What warnings and confidence rest on; it includes the context."
    )
    reflection: str = ""
    prior_label: str | None = None

    @property
    def relevant(self) -> list[Precedent]:
        """The precedents whose failed remedies are warned against."""
        return [precedent for precedent in self.checked_against if precedent.grade != "low"]


async def gather(
    seen: Observation, history: IncidentIndex, arm: Arm = WITH_MEMORY, labels: Sequence[str] = ()
) -> Evidence:
    """Mask the report, then recall, rank, grade and choose the context, as the arm says."""
    seen = await offload_if_large(seen, seen.seen().masked)
    empty = Evidence(seen=seen, arm=arm, labels=list(labels))
    if arm.context == "none":
        return empty
    if arm.context == "prior":
        prior = controls.commonest_label(history, labels)
        return empty.model_copy(update={"prior_label": prior, "memory_size": len(history)})

    profile = await offload_if_large(seen, lambda: profile_of(seen, signature=arm.signature))
    if arm.context == "keyword":
        found = controls.by_keyword(seen, profile, history)
        recall = Recall(precedents=found, recalled_by="keyword", memory_size=len(history))
        context = checked = found[:_IN_CONTEXT]
    else:
        recall = await recall_precedents(seen, profile, history, arm)
        relevant = [precedent for precedent in recall.precedents if precedent.grade != "low"]
        context = _choose_context(relevant, arm)
        checked = relevant if arm.trap_boost else context

    if arm.context in ("placebo", "poisoned"):
        unrelated = context and controls.draw_unrelated(profile, history, checked, arm.seed)
        replace = controls.placebo if arm.context == "placebo" else controls.poisoned
        context = checked = replace(context, unrelated)
        recall = recall.model_copy(update={"precedents": context})

    reflection, skipped = "", None
    if arm.reflect and arm.context == "graded" and context:
        reflection, skipped = await _reflect(profile, history)
    chosen = {"context": context, "checked_against": checked, "reflection": reflection}
    notes = [*recall.notes, skipped] if skipped else recall.notes
    return empty.model_copy(update={**dict(recall), **chosen, "notes": notes})


def query_for(seen: Observation, *, signature: bool) -> Query:
    """What `gather` will ask of memory."""
    seen = seen.seen().masked()
    return memory_query(seen, profile_of(seen, signature=signature))


async def offload_if_large(seen: Observation, work: Callable[[], Result]) -> Result:
    """Megabytes of logs must not hold up other requests; a short report is quicker in place."""
    size = len(seen.logs) + len(seen.description) + sum(map(len, seen.symptoms))
    return await asyncio.to_thread(work) if size > _LARGE_TEXT else work()


def _choose_context(relevant: Sequence[Precedent], arm: Arm) -> list[Precedent]:
    """The best few, a direct match with another cause, and those that hold a failed remedy."""
    best, rest = list(relevant[:_IN_CONTEXT]), relevant[_IN_CONTEXT:]
    extra = dissenters(best[0], rest)[:1] if best and not dissenters(best[0], best) else []
    if arm.trap_boost:
        extra += [p for p in rest if any(remedy.failed for remedy in p.remedies)][:_BOOSTED]
    return best + [precedent for precedent in rest if precedent in extra]


async def _reflect(profile: Profile, history: IncidentIndex) -> tuple[str, str | None]:
    """The reflection, or why there is none."""
    if history.unindexed:  # it could still repeat corrected or retired text
        return "", "Reflect was skipped: indexing is behind."
    if not isinstance(history.memory, Reflecting):
        return "", "Reflect was skipped: this memory does not offer it."
    report = shorten(profile.text, 300)
    question = f"What do past incidents suggest about the cause of this one?\n{report}"
    try:
        return mask(
            await asyncio.wait_for(history.memory.reflect(question), _REFLECT_DEADLINE)
        ), None
    except TimeoutError:
        return "", "Reflect was skipped: it took too long."
    except UnavailableError as error:
        return "", f"Reflect was skipped: {error} It needs Hindsight to have a model."
