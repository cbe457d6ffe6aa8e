"""One replay against a model that takes 1 s, on one worker and on three."""

from pathlib import Path

from benchmarks.common import table, timed
from testkit.histories import history, lines, write
from testkit.model_server import ModelServer
from testkit.scripted import scripted_diagnosis
from testkit.team import open_team

CASES = 120
AT_ONCE = 1  # calls that a worker makes


def main(folder: Path, _: Path) -> None:
    records, rows, answers = write(folder / "history.jsonl", history(CASES)), [], []
    with (
        ModelServer(scripted_diagnosis, delay=1) as model,
        open_team(folder, ["hindsight"], model.env()) as team,
    ):
        for count in (1, 3):
            for name in {f"worker-{n}" for n in range(count)} - team.processes.keys():
                team.start(name, "--concurrency", AT_ONCE)
                team.wait_until_healthy(name)
            out = folder / f"run-{count}"
            command = ["eval", "run", records, "--arms", "memory,none", "--out", out]
            rows.append((count, timed(lambda c=command: team.oncall().run(*c))))
            results = lines(out / "results.jsonl")
            answers.append(
                {(r["case"], r["arm"]): (r["prompt"], r["recommendation"]) for r in results}
            )
    table(
        ["Workers", f"Seconds for {len(answers[0])} calls", "Speed", "Same results"],
        [[n, f"{s:.0f}", f"{rows[0][1] / s:.2f}", answers[0] == answers[1]] for n, s in rows],
    )
