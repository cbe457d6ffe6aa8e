"""How much faster a trial is at --concurrency 8, on an agent that waits a second for each run."""

from pathlib import Path

from benchmarks.common import table, timed
from oncall_memory.evals.trials.folder import TrialFolder
from testkit.server import Oncall

WAITING = """
import time
from dataclasses import replace

import guess

def agent(turn):
    time.sleep(1)
    return guess.agent(turn)

trial = replace(guess.trial, agent=agent)
"""
DESIGN = ("--task", "waiting:trial", "--memory", "keyword", "--trials", 4, "--sessions", 2)


def main(folder: Path, _: Path) -> None:
    example = Path(__file__).parents[1] / "examples" / "guess.py"
    (folder / "guess.py").write_text(example.read_text())
    (folder / "waiting.py").write_text(WAITING)
    oncall = Oncall(folder)

    def run(at_once: int) -> tuple[float, list[dict]]:
        options = (*DESIGN, "--runs", 5, "--concurrency", at_once, "--out", at_once)
        seconds = timed(lambda: oncall.run("trial", "run", *options))
        rows = TrialFolder(folder / str(at_once)).rows()
        return seconds, [row.model_dump(exclude={"seconds", "memory_seconds"}) for row in rows]

    (slow, rows), (fast, again) = run(1), run(8)
    table(
        ["Runs", "One at a time, s", "Eight at once, s", "Speed-up", "Same results"],
        [[len(rows), f"{slow:.1f}", f"{fast:.1f}", f"{slow / fast:.1f}", rows == again]],
    )
    if rows != again or slow < 6 * fast:
        raise SystemExit("Eight at once should give the same results at least six times as fast.")
