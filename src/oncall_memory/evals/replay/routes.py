"""Replays of the ledger: start one, follow it, read its report and grade it blind."""

import asyncio
import logging
import shutil
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request, UploadFile
from fastapi.responses import FileResponse, HTMLResponse
from pydantic import Field

from oncall_memory.access.models import needs
from oncall_memory.errors import ConflictError, NotFoundError, OncallError, UnavailableError
from oncall_memory.evals.first_reports import LARGEST_FILE, FirstReport, parse_reports
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.graders import GraderName
from oncall_memory.evals.replay.grading import human
from oncall_memory.evals.replay.prepare import Design, RunLimits
from oncall_memory.evals.replay.report.shapes import ReplayReport
from oncall_memory.evals.replay.report.status import (
    ReplayCase,
    ReplayStatus,
    read_case,
    read_status,
)
from oncall_memory.evals.replay.report.summary import follow_grader, read_report
from oncall_memory.evals.replay.schedule import LEDGER
from oncall_memory.evals.replay.worker import Replays
from oncall_memory.evals.runs.runlog import REPORT_HTML, REQUESTS
from oncall_memory.records.models import FrozenModel, Name, Text
from oncall_memory.reports.rendering import REPORT_POLICY
from oncall_memory.surfaces.http import ActorDep, AppDep

logger = logging.getLogger(__name__)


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
    for folder in replays.folders():
        if folder.path.name == id:
            return folder
    raise NotFoundError("There is no such replay.")


FolderDep = Annotated[RunFolder, Depends(_folder)]


async def _with_current_report(folder: FolderDep, app: AppDep) -> RunFolder:
    """Update a replay's report and return its folder, or raise if it has no report yet."""
    if not folder.is_running() and folder.manifest().source == LEDGER:
        with suppress(UnavailableError):  # a report can be read while the ledger is down
            await asyncio.to_thread(folder.follow_labels, list(await app.diagnoses.history()))
    if (await asyncio.to_thread(read_status, folder)).overview is None:
        raise NotFoundError("This replay has no report yet.")
    return folder


ReportedDep = Annotated[RunFolder, Depends(_with_current_report)]
Tab = Annotated[
    str | None,
    Query(max_length=64, description="Tells apart graders with no name. It replaces no grade."),
]

router = APIRouter(prefix="/api/replays", tags=["replays"], lifespan=_lifespan)


class NewReplay(Design, RunLimits):
    """The request body that starts a replay: its options and spending limits, all optional."""

    reports: str | None = Field(
        default=None,
        max_length=LARGEST_FILE,
        description="First reports to ask in place of drafts: the text of a file of JSON lines.",
    )


class ReplayList(FrozenModel):
    items: list[ReplayStatus] = Field(description="Newest first.")


class BlindJudgement(FrozenModel):
    """A person's grade for one diagnosis, given without knowing whether it used memory."""

    item: Name
    judgement: human.HumanJudgement
    note: Text = ""


class GraderChoice(FrozenModel):
    grader: GraderName


class GradePage(FrozenModel):
    items: list[human.GradedItem] = Field(description="The latest first.")
    total: int


@router.get("")
@needs("viewer")
def list_replays(replays: ReplaysDep) -> ReplayList:
    """List the replays in this server's data folder, with their progress and results."""
    found = []
    for folder in replays.folders():
        try:
            found.append(read_status(folder))
        except (OncallError, OSError) as error:  # one damaged folder must not hide the rest
            logger.warning("A replay cannot be listed: %s", error)
    return ReplayList(items=sorted(found, key=lambda status: status.created_at, reverse=True))


@router.post("", status_code=202)
@needs("responder")
async def start_replay(replays: ReplaysDep, replay: NewReplay) -> ReplayStatus:
    """Start a replay of the ledger's incidents in the background. One runs at a time."""
    reports = []
    if replay.reports is not None:
        reports = await asyncio.to_thread(parse_reports, replay.reports, "The file", FirstReport)
    return await replays.start(replays.new_folder(), replay, replay, reports)


@router.get("/{id}")
@needs("viewer")
def replay_status(folder: FolderDep) -> ReplayStatus:
    """Get a replay's progress and, once it has a report, whether memory helped."""
    return read_status(folder)


@router.post("/{id}/pause", status_code=202)
@needs("responder")
def pause_replay(folder: FolderDep) -> ReplayStatus:
    """Ask a running replay to pause. Its state changes shortly afterwards."""
    folder.request_pause()
    return read_status(folder)


@router.post("/{id}/resume", status_code=202)
@needs("responder")
async def resume_replay(
    replays: ReplaysDep, folder: FolderDep, limits: RunLimits | None = None
) -> ReplayStatus:
    """Resume a paused replay, with the ledger as it was when the replay began.

    If `batch` is omitted, the replay keeps its previous batch setting.
    """
    manifest, limits = folder.manifest(), limits or RunLimits()
    if manifest.recorded:
        raise ConflictError("This replay is a recording. Start a new one to ask a model.")
    if manifest.source != LEDGER:
        raise ConflictError(f"This run reads {manifest.source}. Resume it where it was started.")
    if "batch" not in limits.model_fields_set:  # a batch must not start calling a model unasked
        limits = RunLimits(**dict(limits) | {"batch": folder.progress().batch})
    return await replays.start(folder, Design.of(manifest), limits)


@router.get("/{id}/requests.jsonl", response_class=FileResponse)
@needs("viewer")
def batch_requests(folder: FolderDep) -> FileResponse:
    """Download a replay's pending model requests, to send to OpenAI's or Groq's batch API."""
    if not folder.progress().requests:
        raise NotFoundError("This replay has no requests waiting.")
    name = f"requests-{folder.path.name}.jsonl"
    return FileResponse(folder.path / REQUESTS, media_type="application/x-ndjson", filename=name)


@router.post("/{id}/replies", status_code=202)
@needs("responder")
async def batch_replies(
    replays: ReplaysDep, folder: FolderDep, files: list[UploadFile]
) -> ReplayStatus:
    """Upload a batch API's result and error files, and resume the replay with them."""
    from oncall_memory.evals.replay.batch import add_replies

    await asyncio.to_thread(add_replies, folder, [await file.read() for file in files])
    return await resume_replay(replays, folder, RunLimits(batch=True))


@router.delete("/{id}", status_code=204)
@needs("admin")
def delete_replay(folder: FolderDep) -> None:
    """Delete a replay with its answers and grades. A running one must be paused first."""
    if folder.is_running():
        raise ConflictError("This replay is running. Pause it first.")
    with folder.locked():
        shutil.rmtree(folder.path)


@router.get("/{id}/report")
@needs("viewer")
def replay_report(folder: ReportedDep) -> ReplayReport:
    """Get a replay's full report, updated with the recurrences that people have confirmed."""
    return read_report(folder)


@router.get("/{id}/report.html", response_class=HTMLResponse)
@needs("viewer")
def replay_page(folder: ReportedDep) -> HTMLResponse:
    """Get a replay's report as one HTML page that loads nothing else."""
    page = (folder.path / REPORT_HTML).read_bytes()
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})


@router.put("/{id}/grader")
@needs("responder")
def choose_grader(folder: FolderDep, choice: GraderChoice) -> ReplayStatus:
    """Choose the grader that a replay's report uses. It warns if another was planned."""
    follow_grader(folder, choice.grader)
    return read_status(folder)


@router.get("/{id}/case")
@needs("viewer")
def replay_case(folder: FolderDep, case: str) -> ReplayCase:
    """Get one replayed incident, with the prompt, answer and grades of each diagnosis."""
    return read_case(folder, case)


@router.get("/{id}/grading")
@needs("viewer")
def next_to_grade(folder: FolderDep, actor: ActorDep, tab: Tab = None) -> human.HumanGrading:
    """Get the next answer for a person to grade, without revealing whether it used memory."""
    return human.next_item(folder, f"{actor.author} {tab}")


@router.post("/{id}/grading")
@needs("responder")
def save_grade(
    folder: FolderDep, given: BlindJudgement, actor: ActorDep, tab: Tab = None
) -> human.HumanGrading:
    """Save a grade and get the next answer. You may replace your own; another's gives 409."""
    human.record(folder, given.item, given.judgement, given.note, actor.author, may_replace=not tab)
    return human.next_item(folder, f"{actor.author} {tab}")


@router.get("/{id}/grades")
@needs("viewer")
def list_grades(
    folder: FolderDep,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> GradePage:
    """List the answers that people have graded, without revealing which used memory."""
    items = human.graded_items(folder)
    return GradePage(items=items[offset : offset + limit], total=len(items))


@router.delete("/{id}/grades/{item}")
@needs("responder")
def undo_grade(
    folder: FolderDep, item: Name, actor: ActorDep, tab: Tab = None
) -> human.HumanGrading:
    """Withdraw a person's grade, so that the answer is ungraded again, and get the next one."""
    human.take_back(folder, item, actor.author)
    return human.next_item(folder, f"{actor.author} {tab}")
