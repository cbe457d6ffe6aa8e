"""Replays of the ledger: start one, follow it, read its report and grade it blind."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request, UploadFile
from fastapi.responses import FileResponse, HTMLResponse
from pydantic import Field

from oncall_memory.access.models import needs
from oncall_memory.errors import NotFoundError
from oncall_memory.evals.first_reports import LARGEST_FILE, FirstReport, parse_reports
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.graders import GraderName
from oncall_memory.evals.replay.grading.human import (
    GradedItem,
    HumanGrading,
    HumanJudgement,
    graded_items,
    next_item,
    record,
    take_back,
)
from oncall_memory.evals.replay.prepare import Design, RunLimits
from oncall_memory.evals.replay.report.shapes import ReplayOverview, ReplayReport
from oncall_memory.evals.replay.report.status import (
    ReplayCase,
    ReplayStatus,
    read_case,
    read_status,
)
from oncall_memory.evals.replay.report.summary import follow_grader, read_report
from oncall_memory.evals.replay.worker import Replays
from oncall_memory.evals.runs.progress import read_progress
from oncall_memory.evals.runs.runlog import REPORT_HTML, REQUESTS, read_saved_report
from oncall_memory.records.models import FrozenModel, Name, Text
from oncall_memory.reports.rendering import REPORT_POLICY
from oncall_memory.surfaces.http import ActorDep

# The page holds users' text and its own styles, and needs nothing else.


@asynccontextmanager
async def _lifespan(api: FastAPI) -> AsyncIterator[None]:
    async with aclosing(Replays(api.state.oncall)) as replays:
        api.state.replays = replays
        yield


async def _replays(request: Request) -> Replays:
    replays: Replays = request.app.state.replays
    return replays


ReplaysDep = Annotated[Replays, Depends(_replays)]


def _folder(id: str, replays: ReplaysDep) -> RunFolder:
    return replays.folder(id)


async def _reported(
    folder: Annotated[RunFolder, Depends(_folder)], replays: ReplaysDep
) -> RunFolder:
    await replays.refresh(folder)
    if await asyncio.to_thread(read_saved_report, folder.path, ReplayOverview) is None:
        raise NotFoundError("This replay has no report yet.")
    return folder


FolderDep = Annotated[RunFolder, Depends(_folder)]
ReportedDep = Annotated[RunFolder, Depends(_reported)]
Tab = Annotated[
    str | None,
    Query(max_length=64, description="Tells apart graders with no name. It replaces no grade."),
]

router = APIRouter(prefix="/api/replays", tags=["replays"], lifespan=_lifespan)


class NewReplay(Design, RunLimits):
    """Every field may be left out."""

    reports: str | None = Field(
        default=None,
        max_length=LARGEST_FILE,
        description="First reports to ask in place of drafts: the text of a file of JSON lines.",
    )


class ReplayList(FrozenModel):
    items: list[ReplayStatus] = Field(description="Newest first.")


class BlindJudgement(FrozenModel):
    item: Name
    judgement: HumanJudgement
    note: Text = ""


class GraderChoice(FrozenModel):
    grader: GraderName


class GradePage(FrozenModel):
    items: list[GradedItem] = Field(description="The latest first.")
    total: int


@router.get("")
@needs("viewer")
def list_replays(replays: ReplaysDep) -> ReplayList:
    return ReplayList(items=replays.all())


@router.post("", status_code=202)
@needs("responder")
async def start_replay(replays: ReplaysDep, replay: NewReplay) -> ReplayStatus:
    """Audit the ledger, then replay it in the background. One replay runs at a time."""
    reports = []
    if replay.reports is not None:
        reports = await asyncio.to_thread(parse_reports, replay.reports, "The file", FirstReport)
    return await replays.start(replay, replay, reports)


@router.get("/{id}")
@needs("viewer")
def replay_status(folder: FolderDep) -> ReplayStatus:
    return read_status(folder)


@router.post("/{id}/pause", status_code=202)
@needs("responder")
async def pause_replay(replays: ReplaysDep, id: str) -> ReplayStatus:
    return await asyncio.to_thread(replays.pause, id)


@router.post("/{id}/resume", status_code=202)
@needs("responder")
async def resume_replay(
    replays: ReplaysDep, id: str, limits: RunLimits | None = None
) -> ReplayStatus:
    """Go on from where it stopped, with the ledger as it was when the run began.

    Unless `batch` is given, it stays as it last was.
    """
    return await replays.resume(id, limits or RunLimits())


@router.get("/{id}/requests.jsonl", response_class=FileResponse)
@needs("viewer")
def batch_requests(folder: FolderDep) -> FileResponse:
    """The calls that a batch replay waits for, as OpenAI's and Groq's batch APIs take them."""
    if not read_progress(folder.path).requests:
        raise NotFoundError("This replay has no requests waiting.")
    name = f"requests-{folder.path.name}.jsonl"
    return FileResponse(folder.path / REQUESTS, media_type="application/x-ndjson", filename=name)


@router.post("/{id}/replies", status_code=202)
@needs("responder")
async def batch_replies(replays: ReplaysDep, id: str, files: list[UploadFile]) -> ReplayStatus:
    """Take a provider's files of replies and errors, and go on with the replay."""
    return await replays.take_replies(id, [await file.read() for file in files])


@router.delete("/{id}", status_code=204)
@needs("admin")
def delete_replay(replays: ReplaysDep, id: str) -> None:
    replays.delete(id)


@router.get("/{id}/report")
@needs("viewer")
def replay_report(folder: ReportedDep) -> ReplayReport:
    """It lists every case, and follows the repeats that people confirm or reject."""
    return read_report(folder)


@router.get("/{id}/report.html", response_class=HTMLResponse)
@needs("viewer")
def replay_page(folder: ReportedDep) -> HTMLResponse:
    page = (folder.path / REPORT_HTML).read_bytes()
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})


@router.put("/{id}/grader")
@needs("responder")
def choose_grader(folder: FolderDep, choice: GraderChoice) -> ReplayStatus:
    """Make the verdict follow this grader. The report says so if it is not the planned one."""
    follow_grader(folder, choice.grader)
    return read_status(folder)


@router.get("/{id}/case")
@needs("viewer")
def replay_case(folder: FolderDep, case: str) -> ReplayCase:
    """The arms side by side."""
    return read_case(folder, case)


@router.get("/{id}/grading")
@needs("viewer")
def next_to_grade(folder: FolderDep, actor: ActorDep, tab: Tab = None) -> HumanGrading:
    """An answer that nobody has judged, with nothing that names its arm."""
    return next_item(folder, f"{actor.author} {tab}")


@router.post("/{id}/grading")
@needs("responder")
def save_grade(
    folder: FolderDep, given: BlindJudgement, actor: ActorDep, tab: Tab = None
) -> HumanGrading:
    """Returns the next. Sending an item again replaces your own grade; another's gives 409."""
    record(folder, given.item, given.judgement, given.note, actor.author, may_replace=not tab)
    return next_item(folder, f"{actor.author} {tab}")


@router.get("/{id}/grades")
@needs("viewer")
def list_grades(
    folder: FolderDep,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> GradePage:
    """What people have graded, still without the arms."""
    items = graded_items(folder)
    return GradePage(items=items[offset : offset + limit], total=len(items))


@router.delete("/{id}/grades/{item}")
@needs("responder")
def undo_grade(folder: FolderDep, item: Name, actor: ActorDep, tab: Tab = None) -> HumanGrading:
    """Take a grade back, so that the answer waits for one again."""
    take_back(folder, item, actor.author)
    return next_item(folder, f"{actor.author} {tab}")
