"""A day's work on a project: recall, propose, train, write it down."""

from collections.abc import AsyncIterator
from dataclasses import replace

from oncall_memory.errors import UnavailableError
from oncall_memory.evaluation.lab.agents import lab_agent
from oncall_memory.evaluation.lab.dataset import Dataset
from oncall_memory.evaluation.lab.notebook import Entry, Notebook
from oncall_memory.evaluation.lab.task import LabTask
from oncall_memory.evaluation.lab.trainer import Trainer
from oncall_memory.evaluation.trials import Asked, Turn, question, seed_for
from oncall_memory.llm import Gateway
from oncall_memory.memory import Document
from oncall_memory.memory.hindsight import HindsightMemory


async def work_on(
    notebook: Notebook,
    dataset: Dataset,
    runs: int,
    memory: HindsightMemory | None,
    gateway: Gateway | None,
) -> AsyncIterator[Entry]:
    agent = lab_agent(gateway, list(dataset.columns))
    earlier = notebook.entries(dataset.fingerprint)
    history: list[Document] = []
    with Trainer() as trainer:
        task = LabTask(dataset, trainer)
        for _ in range(runs):
            recalled = await notebook.recall(memory, earlier, question(task.brief, history))
            seed = seed_for(notebook.name, len(earlier) + len(history))
            turn = Turn(brief=task.brief, history=history, recalled=recalled, seed=seed)
            proposal = await agent(turn)
            if isinstance(proposal, Asked) and proposal.failure:
                raise UnavailableError(f"The model gave {proposal.failure}. Try again.")
            shown = {note.id for note in (*history, *recalled)}
            proposal = replace(proposal, cites=[id for id in proposal.cites if id in shown])
            experiment = await task.experiment(proposal.action)
            entry = notebook.add(dataset.fingerprint, experiment, proposal)
            history.append(entry.document())
            yield entry
