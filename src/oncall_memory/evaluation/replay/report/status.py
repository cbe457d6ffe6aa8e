"""What a run folder shows of itself while it runs, and afterwards."""

from datetime import datetime

from pydantic import Field

from oncall_memory.errors import NotFoundError
from oncall_memory.evaluation.replay.folder import RunFolder
from oncall_memory.evaluation.replay.prepare import Design
from oncall_memory.evaluation.replay.report.shapes import ReplayOverview
from oncall_memory.evaluation.replay.rows import CaseRow, JudgementRow, ResultRow
from oncall_memory.evaluation.runs import REPORT_JSON, Progress, read_json, read_progress
from oncall_memory.incidents import FrozenModel


class ReplayStatus(FrozenModel):
    id: str = Field(description="The name of its folder.")
    created_at: datetime
    source: str
    model: str
    design: Design
    cases: int
    progress: Progress
    overview: ReplayOverview | None = Field(description="Null until it has a report.")


class ReplayCase(FrozenModel):
    """One case, with every arm's prompt, reply and judgements in full."""

    case: CaseRow
    results: list[ResultRow]
    judgements: list[JudgementRow]


def read_status(folder: RunFolder) -> ReplayStatus:
    manifest = folder.manifest()
    progress = read_progress(folder.path)
    report = folder.path / REPORT_JSON
    return ReplayStatus(
        id=folder.path.name,
        created_at=manifest.created_at,
        source=manifest.source,
        model=manifest.model,
        design=Design.of(manifest),
        cases=len(manifest.cases),
        progress=progress,
        overview=read_json(report, ReplayOverview) if report.exists() else None,
    )


def read_case(folder: RunFolder, case: str) -> ReplayCase:
    run = folder.load()
    if case not in run.cases:
        raise NotFoundError("This run has no such case.")
    keys = [key for key in run.manifest.planned() if key.case == case]
    return ReplayCase(
        case=run.cases[case],
        results=[run.results[key] for key in keys if key in run.results],
        judgements=[rows[key] for rows in run.judgements.values() for key in keys if key in rows],
    )
