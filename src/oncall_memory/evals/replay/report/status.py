"""Reads a replay's status, and single cases, for the API."""

from datetime import datetime

from pydantic import Field

from oncall_memory.errors import NotFoundError
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.prepare import Design
from oncall_memory.evals.replay.report.measures import mentions
from oncall_memory.evals.replay.report.shapes import Mention, ReplayOverview
from oncall_memory.evals.replay.report.summary import write_report
from oncall_memory.evals.replay.rows import CaseRow, JudgementRow, ResultRow
from oncall_memory.evals.runs.progress import Progress
from oncall_memory.records.models import FrozenModel


class ReplayStatus(FrozenModel):
    """A replay's options and progress and, once it has a report, whether memory helped."""

    id: str = Field(description="The name of its folder.")
    created_at: datetime
    source: str
    model: str
    design: Design
    cases: int = Field(description="Those in the verdict or, until there is one, those planned.")
    progress: Progress
    overview: ReplayOverview | None = Field(description="Null until it has a report.")


class ReplayCase(FrozenModel):
    """One replayed incident, with the full prompt, reply and grades of each diagnosis."""

    case: CaseRow
    results: list[ResultRow]
    judgements: list[JudgementRow]
    mentions: dict[str, Mention] = Field(description="By id, the records that the others name.")
    leak: str | None = Field(description="Why the case leaks, if it does.")


def read_status(folder: RunFolder) -> ReplayStatus:
    """Read a replay's status. If it has stopped, a stale report is first written again."""
    manifest, progress = folder.manifest(), folder.progress()
    overview = folder.saved_report(ReplayOverview)
    if progress.state != "running":
        if overview is None or overview.folder_state != folder.state():
            chosen = overview.grader if overview and overview.grader != manifest.grader else None
            overview = ReplayOverview(**dict(write_report(folder, chosen)))
        progress = progress.model_copy(update={"answered": overview.answered.count})
    counted = overview and overview.effect and overview.arms["memory"].total // overview.repeats
    return ReplayStatus(
        id=folder.path.name,
        created_at=manifest.created_at,
        source=manifest.source,
        model=manifest.model,
        design=Design.of(manifest),
        cases=counted or len(manifest.cases),
        progress=progress,
        overview=overview,
    )


def read_case(folder: RunFolder, case: str) -> ReplayCase:
    """Read one replayed incident, by its id `case`, with all its diagnoses and their grades."""
    run = folder.load()
    if case not in run.cases:
        raise NotFoundError("This run has no such case.")
    keys = [key for key in run.manifest.planned() if key.case == case]
    results = [run.results[key] for key in keys if key in run.results]
    named = {case, *run.cases[case].same_problem}
    named.update(id for result in results for id in (*result.precedents, *result.named))
    return ReplayCase(
        case=run.cases[case],
        results=results,
        judgements=[rows[key] for rows in run.judgements.values() for key in keys if key in rows],
        mentions={id: mention for id, mention in mentions(run).items() if id in named},
        leak=next((leak.detail for leak in run.manifest.leaks if leak.case == case), None),
    )
