"""Small tasks and agents, and a trial run in this process."""

import random

import psycopg

from oncall_memory import Proposal, Result
from oncall_memory.evals.trials.folder import TrialFolder
from oncall_memory.evals.trials.rows import TrialDesign, TrialManifest
from oncall_memory.evals.trials.runner import TrialRunner
from oncall_memory.evals.trials.sources import load_memories
from oncall_memory.settings import Settings


class Echo:
    """Its notes say which task and which turn they came from."""

    def __init__(self, seed):
        self.brief = f"task{seed}"

    async def attempt(self, action):
        return Result(score=0.5, note=f"{self.brief} {action}")


class Doors:
    """With `guess`, every run depends on the notes of those before it."""

    brief = "Which door opens?"

    def __init__(self, seed):
        self.right = str(seed % 12)

    async def attempt(self, action):
        return Result(
            score=float(action == self.right), note=f"door {action} {action == self.right}"
        )


def guess(turn):
    texts = (note.text for note in [*turn.recalled, *turn.history])
    known = dict(text.split()[1:] for text in texts if text.startswith("door"))
    opened = [door for door, opens in known.items() if opens == "True"]
    untried = [str(door) for door in range(12) if str(door) not in known]
    return Proposal(action=random.Random(turn.seed).choice(opened or untried))


async def run(folder, trial, banks=None, *, timeout=60, concurrency=1, memories=None, **design):
    design = TrialDesign(**design)
    manifest = TrialManifest(run_id="t", task="test", proposer="own", design=design)
    folder, memories = TrialFolder(folder), memories or load_memories((), trial)
    with folder.open(manifest, Settings().home):
        end = await TrialRunner(folder, trial, memories, timeout, concurrency).run(banks)
    return end, folder.rows(), folder.write_report()


def results(rows):
    return [row.model_dump(exclude={"seconds", "memory_seconds"}) for row in rows]


def calls_counted(oncall):
    """Those that the shared rate limit let through in the last minute."""
    with psycopg.connect(oncall.env["ONCALL_DATABASE_URL"]) as connection:
        return connection.execute("SELECT count(*) FROM model_calls").fetchone()[0]
