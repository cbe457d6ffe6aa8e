"""A replay's model calls as files: `requests.jsonl` goes out, and `replies.jsonl` comes back."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from pydantic import Field, JsonValue

from oncall_memory.diagnosis.answer.claim import claim_schema
from oncall_memory.diagnosis.answer.prompt import DiagnosisRequest, build_request
from oncall_memory.diagnosis.models import Diagnosis, Evidence
from oncall_memory.diagnosis.pipeline import conclude
from oncall_memory.errors import InputError
from oncall_memory.evals.replay.arms import ARMS
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.graders import GRADERS
from oncall_memory.evals.replay.rows import AnswerKey, AnswerRecord, Manifest
from oncall_memory.evals.runs import runlog
from oncall_memory.evals.runs.budget import ProxyGateway
from oncall_memory.evals.runs.progress import AwaitingReply, Paused
from oncall_memory.evals.runs.runlog import REPLIES, REQUESTS
from oncall_memory.llm.batch import BatchRequest, ReplyFile, request_lines, require_batch_format
from oncall_memory.llm.factory import judge_target, model_target, without_servers
from oncall_memory.llm.protocol import Answer, Gateway, Prompt, Reply
from oncall_memory.llm.target import ModelTarget
from oncall_memory.retrieval.models import Precedent
from oncall_memory.settings import Settings
from oncall_memory.text.decoding import decode
from oncall_memory.text.wording import counted

QUESTIONS = "questions.jsonl"

# These say nothing of the request, so it goes out again.
_PASSING = ("auth", "rate_limit", "daily_quota", "timeout", "unavailable")
_DETAILS = [name for name, field in Precedent.model_fields.items() if field.exclude]


class QuestionRow(AnswerRecord):
    """A diagnosis request saved for a batch API, with the past incidents that its prompt shows."""

    custom_id: str
    occurred_at: datetime | None = Field(description="The case's.")
    evidence: Evidence
    request: DiagnosisRequest
    details: dict[str, dict[str, JsonValue]] = Field(
        description="By id, what precedents leave out of JSON, unless an earlier line has the same."
    )


class BatchFiles:
    """A replay's request and reply files for a model provider's batch API.

    The replay's folder must be locked.
    """

    def __init__(
        self, folder: Path, run_id: str, model: ModelTarget, *, retry_failed: bool
    ) -> None:
        self.questions: dict[AnswerKey, QuestionRow] = {}
        self._details: dict[str, dict[str, JsonValue]] = {}
        for row in runlog.read_lines(folder / QUESTIONS, QuestionRow):
            self._remember(row)
        self._folder = folder
        self._run_id = run_id
        self._model = model
        self._retry_failed = retry_failed
        path = folder / REPLIES
        self._replies = ReplyFile.read(path.read_bytes()) if path.exists() else ReplyFile()
        # By id, the requests of this pass that have no usable reply.
        self._waiting: dict[str, tuple[ModelTarget, BatchRequest]] = {}
        self._failed: dict[str, tuple[ModelTarget, BatchRequest]] = {}
        self._errors: list[str] = []

    def gateway(self, target: ModelTarget, key: AnswerKey | None = None) -> Gateway:
        """Return a model client that reads the batch replies, or raises `AwaitingReply`.

        `key` tells apart requests that have the same prompt.
        """
        return ProxyGateway(target.name, target.prompt_budget, partial(self._reply, target, key))

    def add_question(self, key: AnswerKey, evidence: Evidence) -> None:
        """Build a diagnosis prompt from `evidence`, and save both until the batch API replies."""
        request = build_request(evidence, self._model.prompt_budget)
        precedents = (*evidence.precedents, *evidence.context)
        details = {one.id: {name: getattr(one, name) for name in _DETAILS} for one in precedents}
        row = QuestionRow(
            **key._asdict(),
            custom_id=self._id(self._model, key, request.prompt),
            occurred_at=evidence.seen.occurred_at,
            evidence=evidence,
            request=request,
            details={id: one for id, one in details.items() if one != self._details.get(id)},
        )
        runlog.append_lines(self._folder / QUESTIONS, row)
        self._remember(row)

    async def answer(self, key: AnswerKey) -> Diagnosis:
        """Turn a saved prompt's batch reply into a diagnosis, or raise `AwaitingReply`."""
        row, gateway = self.questions[key], self.gateway(self._model, key)
        return await conclude(row.evidence, gateway, ARMS[key.arm].value, request=row.request)

    def has_answer(self, key: AnswerKey) -> bool:
        """Whether the batch's reply file has a usable diagnosis for this key."""
        if (row := self.questions.get(key)) is None:
            return False
        schema = claim_schema(tuple(row.evidence.labels))
        lines = self._replies.by_id.get(row.custom_id, [])
        return any(line.reply(self._model, schema).value for line in lines)

    async def _reply(
        self, target: ModelTarget, key: AnswerKey | None, prompt: Prompt, schema: type[Answer]
    ) -> Reply[Answer]:
        """Return a prompt's first usable batch reply, or queue it and raise `AwaitingReply`.

        Later replies are ignored, so that resending cannot improve a score. A failure that is not
        to be retried is returned as it is.
        """
        id = self._id(target, key, prompt)
        replies = [line.reply(target, schema) for line in self._replies.by_id.get(id, [])]
        if usable := next((reply for reply in replies if reply.value), None):
            return usable
        request = target, BatchRequest(id, prompt, schema)
        failure = replies[-1].failure if replies else None
        if failure and failure.kind not in _PASSING and not self._retry_failed:
            self._failed[id] = request
            return replies[-1]
        self._waiting[id] = request
        self._errors += [failure.message] if failure else []
        raise AwaitingReply

    def pause_if_waiting(self, wanted: str) -> None:
        """Raise `Paused` if any batch request has no reply yet.

        `wanted` is the message's noun for what is awaited, such as "draft".
        """
        if not self._waiting:
            self._failed.clear()  # they are saved as misses
            return
        said = [f"Waiting for {counted(len(self._waiting), wanted)}."]
        if errors := self._errors:
            said.append(f"{len(errors):,} came back as errors, such as: {errors[0].rstrip('.')}.")
        if lines := self._replies.unreadable:
            said.append(f"Lines that are no replies: {len(lines):,}, from line {lines[0]:,}.")
        if foreign := _foreign(self._replies, self._run_id):
            said.append(f"Replies to another run's requests: {foreign:,}.")
        raise Paused("batch", " ".join(said))

    async def write_requests(self, *, with_failed: bool) -> int:
        """Write the unanswered model requests to `requests.jsonl`, and return their number.

        They are sorted by hashed id, so the order does not reveal which ones use memory.
        """
        requests = self._waiting | (self._failed if with_failed else {})
        if not requests:
            (self._folder / REQUESTS).unlink(missing_ok=True)
            return 0
        ((target, _), *_) = requests.values()  # a round asks one model, as the providers require
        ordered = (requests[id][1] for id in sorted(requests))
        lines = [line async for line in request_lines(target, ordered)]
        runlog.write_bytes(self._folder / REQUESTS, b"".join(lines))
        return len(lines)

    def _remember(self, row: QuestionRow) -> None:
        """Cache a saved batch request, restoring the write-ups and logs that its line omits."""
        self._details |= row.details
        whole = {
            name: [p.model_copy(update=self._details[p.id]) for p in getattr(row.evidence, name)]
            for name in ("precedents", "context")
        }
        evidence = row.evidence.model_copy(update=whole)
        self.questions[row.key] = row.model_copy(update={"evidence": evidence})

    def _id(self, target: ModelTarget, key: AnswerKey | None, prompt: Prompt) -> str:
        # Most of the run's id stays in the folder, so nobody else can try out cases and arms.
        parts = (self._run_id, target.name, *(key or ()), prompt.instructions, prompt.text)
        return _prefix(self._run_id) + hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def batch_targets(settings: Settings, manifest: Manifest) -> tuple[ModelTarget, ModelTarget | None]:
    """Return the answering model and any judge model for a replay through a batch API.

    Raises an `InputError` if the replay cannot be batched.
    """
    settings = without_servers(settings)
    if (model := model_target(settings)) is None:
        raise InputError("A batch must name its model. Set ONCALL_MODEL.", field="batch")
    if manifest.model == "none":
        raise InputError(
            f"The {manifest.grader} grader asks no model, so there is nothing to batch. "
            "Set ONCALL_JUDGE_MODEL, or choose another grader.",
            field="batch",
        )
    judge = judge_target(settings) if GRADERS[manifest.grader].needs_judge else None
    for target in filter(None, (model, judge)):
        require_batch_format(target)
    return model, judge


def all_requested(folder: RunFolder) -> bool:
    """Whether every diagnosis of a replay is either saved or already has a batch request."""
    run = folder.load()
    asked = {row.key for row in runlog.read_lines(folder.path / QUESTIONS, AnswerRecord)}
    return asked.union(run.results) >= set(run.manifest.planned())


def add_replies(folder: RunFolder, files: Sequence[bytes]) -> None:
    """Append a batch API's result files to a replay's replies, refusing another replay's."""
    data = "".join(f"{decode(file).rstrip()}\n" for file in files).encode(errors="replace")
    replies = ReplyFile.read(data)
    if not replies.by_id:
        raise InputError(
            "The file holds no replies. Each line needs a custom_id, and a response or an error.",
            field="files",
        )
    if _foreign(replies, folder.manifest().run_id) == len(replies.by_id):
        raise InputError("These replies are to another run's requests.", field="files")
    runlog.append_bytes(folder.path / REPLIES, data)


def _prefix(run_id: str) -> str:
    return f"run-{run_id[:8]}-"


def _foreign(replies: ReplyFile, run_id: str) -> int:
    return sum(not id.startswith(_prefix(run_id)) for id in replies.by_id)
