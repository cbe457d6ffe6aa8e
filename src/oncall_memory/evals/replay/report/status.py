"""What a run folder shows of itself while it runs, and afterwards."""

from datetime import datetime

from pydantic import Field

from oncall_memory.errors import NotFoundError
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.prepare import Design
from oncall_memory.evals.replay.report.measures import mentions
from oncall_memory.evals.replay.report.shapes import Mention, ReplayOverview
from oncall_memory.evals.replay.report.summary import write_report
from oncall_memory.evals.replay.rows import CaseRow, JudgementRow, ResultRow
from oncall_memory.evals.runs.progress import Progress, read_progress
from oncall_memory.evals.runs.runlog import REPORT_JSON, read_json, read_saved_report
from oncall_memory.records.models import FrozenModel


class ReplayStatus(FrozenModel):
    id: str = Field(description="The name of its folder.")
    created_at: datetime
    source: str
    model: str
    design: Design
    cases: int = Field(description="Those in the verdict or, until there is one, those planned.")
    progress: Progress
    overview: ReplayOverview | None = Field(description="Null until it has a report.")


class ReplayCase(FrozenModel):
    """One case, with every arm's prompt, reply and judgements in full."""

    case: CaseRow
    results: list[ResultRow]
    judgements: list[JudgementRow]
    mentions: dict[str, Mention] = Field(description="By id, the records that the others name.")
    leak: str | None = Field(description="Why the case leaks, if it does.")


def read_status(folder: RunFolder) -> ReplayStatus:
    """The report of a run that has stopped is first brought up to date with its folder."""
    manifest, progress = folder.manifest(), read_progress(folder.path)
    overview = read_saved_report(folder.path, ReplayOverview)
    if progress.state != "running":
        if overview is None or overview.folder_state != folder.state():
            chosen = overview.grader if overview and overview.grader != manifest.grader else None
            write_report(folder, chosen)
            overview = read_json(folder.path / REPORT_JSON, ReplayOverview)
        progress = progress.model_copy(update={"answered": overview.answered.count})
    return ReplayStatus(
        id=folder.path.name,
        created_at=manifest.created_at,
        source=manifest.source,
        model=manifest.model,
        design=Design.of(manifest),
        cases=_counted(overview) or len(manifest.cases),
        progress=progress,
        overview=overview,
    )


def _counted(overview: ReplayOverview | None) -> int:
    return overview.arms["memory"].total // overview.repeats if overview and overview.effect else 0


def read_case(folder: RunFolder, case: str) -> ReplayCase:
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
