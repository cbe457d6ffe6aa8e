"""Runs model-training experiments, logs them to a file, and indexes them in Hindsight."""

import hashlib
import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import Field

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evals.lab.dataset import Dataset
from oncall_memory.evals.lab.experiment import Config, Scores
from oncall_memory.evals.lab.proposers import ModelProposer, Sampler
from oncall_memory.evals.lab.task import LabTask, Trainer
from oncall_memory.evals.runs.runlog import VersionedModel, append_lines, read_lines
from oncall_memory.evals.trials.protocol import Proposal, Turn
from oncall_memory.evals.trials.runner import default_query, seed_for
from oncall_memory.evals.trials.turns import LoggedProposal
from oncall_memory.llm.protocol import Gateway
from oncall_memory.masking.secrets import mask
from oncall_memory.retrieval.hindsight import HindsightMemory
from oncall_memory.retrieval.memory import Document, Query

RECALLED = 10
_BEST = 3


class NotebookEntry(VersionedModel):
    """One logged training experiment: its configuration, scores and the reason for it."""

    id: str
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    data: str = Field(description="The table's fingerprint: scores on another do not compare.")
    config: Config | None
    scores: Scores
    note: str
    reason: str = ""
    cites: list[str] = []

    def document(self) -> Document:
        return Document(id=self.id, text=self.note)


class Notebook:
    """The append-only log of a project's training experiments, kept in the data folder."""

    def __init__(self, home: Path, project: str) -> None:
        self.name = "-".join(re.findall(r"[^\W_]+", project.casefold()))[:60]
        if not self.name:
            raise InputError("--project: give a name with a letter or a digit.")
        self._path = home / "lab" / f"{self.name}.jsonl"

    def bank_name(self, team_bank: str) -> str:
        """Return the name of the Hindsight index that holds this notebook's experiments.

        It includes a hash of the file's path, since several data folders may share one server.
        """
        return f"{team_bank}-lab-{hashlib.sha256(bytes(self._path)).hexdigest()[:12]}"

    def entries(self, data: str | None = None) -> list[NotebookEntry]:
        """Read the logged experiments, or only those whose data set's fingerprint is `data`."""
        return [e for e in read_lines(self._path, NotebookEntry) if data in (None, e.data)]

    def add(
        self, data: str, config: Config | None, scores: Scores, note: str, why: Proposal
    ) -> NotebookEntry:
        """Append an experiment under the next id, with the proposal that led to it."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):
            entry = NotebookEntry(
                id=f"run-{len(self.entries()) + 1:03}",
                data=data,
                config=config,
                scores=scores,
                note=mask(note),
                reason=mask(why.reason),
                cites=list(why.cites),
            )
            append_lines(self._path, entry)
        return entry

    async def recall(
        self, memory: HindsightMemory | None, entries: Sequence[NotebookEntry], question: str
    ) -> list[Document]:
        """Pick past experiments to show the agent: the best, then those most like `question`.

        With no `memory` to search, the newest follow the best instead.
        """
        by_id = {entry.id: entry.document() for entry in entries}
        best = sorted(entries, key=lambda entry: -(entry.scores.test or 0))[:_BEST]
        found = list(by_id)[::-1]
        if memory and entries:
            held = await memory.ids()
            await memory.retain([note for id, note in by_id.items() if id not in held])
            found = [hit.id for hit in await memory.recall(Query(text=question, limit=100))]
        ids = dict.fromkeys([*(entry.id for entry in best), *(id for id in found if id in by_id)])
        return [by_id[id] for id in ids][:RECALLED]


async def run_experiments(
    notebook: Notebook,
    dataset: Dataset,
    runs: int,
    memory: HindsightMemory | None,
    gateway: Gateway | None,
) -> AsyncIterator[NotebookEntry]:
    """Have an agent propose and train `runs` models, yielding each as it is logged.

    Each proposal draws on the notebook's earlier experiments.
    """
    agent = ModelProposer(gateway) if gateway else Sampler(list(dataset.columns))
    earlier = notebook.entries(dataset.fingerprint)
    history: list[Document] = []
    with Trainer() as trainer:
        task = LabTask(dataset, trainer)
        for _ in range(runs):
            recalled = await notebook.recall(memory, earlier, default_query(task.brief, history))
            seed = seed_for(notebook.name, len(earlier) + len(history))
            turn = Turn(brief=task.brief, history=history, recalled=recalled, seed=seed)
            proposal = await agent(turn)
            if isinstance(proposal, LoggedProposal) and proposal.fault:
                raise UnavailableError(
                    f"The model proposed nothing usable ({proposal.fault.kind})."
                )
            shown = {note.id for note in (*history, *recalled)}
            proposal = replace(proposal, cites=[id for id in proposal.cites if id in shown])
            experiment = await task.experiment(proposal.action)
            entry = notebook.add(dataset.fingerprint, *experiment, proposal)
            history.append(entry.document())
            yield entry
