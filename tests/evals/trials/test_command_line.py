"""One's own agent and memories, as `oncall trial run` takes them."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from oncall_memory import Document, Trial, Turn
from oncall_memory.errors import ConflictError, InputError
from oncall_memory.evals.trials.command import CommandAgent
from oncall_memory.evals.trials.rows import CodeVersion
from oncall_memory.evals.trials.sources import edits, load_memories, replacements
from oncall_memory.evals.trials.turns import take_turn
from testkit.histories import lines
from testkit.server import Oncall
from testkit.services import require_program
from tests.evals.trials.support import Echo, calls_counted

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples"

MINE = """
from dataclasses import replace
import guess

def agent(turn):
    print("thinking")
    if turn.recalled: raise RuntimeError("429 Too Many Requests")
    return guess.agent(turn)

trial = replace(guess.trial, agent=agent)
"""


@pytest.fixture
def trial_run(command, monkeypatch):
    """Runs `oncall trial run` in this process, loading the user's code afresh each time."""
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(*arguments, **options):
        try:
            return command("trial", "run", *arguments, **options)
        finally:
            for name in ("mine", "guess"):
                sys.modules.pop(name, None)

    run.json = lambda *arguments, **options: json.loads(run(*arguments, "--json", **options).stdout)
    return run


def test_the_manual_shows_the_examples_as_they_are():
    manual = (ROOT / "docs" / "trials.md").read_text()
    assert all((EXAMPLES / name).read_text() in manual for name in ("guess.py", "guess.mjs"))


def test_a_mended_agent_completes_its_trial_and_a_changed_one_is_refused(trial_run, tmp_path):
    script = tmp_path / "mine.py"
    shutil.copy(EXAMPLES / "guess.py", tmp_path)
    script.write_text(MINE)
    options = ["--task", "mine:trial", "--memory", "keyword", "--out", "out"]
    options += ["--trials", 6, "--sessions", 2, "--runs", 2]

    broken = trial_run(*options, exit_codes=[4])
    assert broken.stdout.startswith("Inconclusive.")
    assert "memory:keyword: 12 of 24 runs failed" in broken.stdout
    assert "429 Too Many Requests" in broken.stdout

    script.write_text(MINE.replace("if turn.recalled", "if False"))
    report = trial_run.json(*options)
    assert report["finished"] == {"count": 96, "total": 96}
    assert [arm["failures"]["count"] for arm in report["arms"].values()] == [0] * 4
    assert report["provenance"]["files"].keys() == {"mine.py", "guess.py"}
    assert len(lines(tmp_path / "out" / "results.jsonl")) == 2 * 96  # no pair spans two versions

    script.write_text(MINE)
    with pytest.raises(ConflictError, match=r"mine\.py was edited"):
        trial_run(*options)
    (warning,) = trial_run.json(*options, "--allow-changes")["warnings"]
    assert "6 trials had ended before the code changed" in warning


def test_a_trial_that_stopped_early_shows_no_difference(tmp_path):
    shutil.copy(EXAMPLES / "guess.py", tmp_path)
    (tmp_path / "mine.py").write_text(MINE)
    options = ["--task", "mine:trial", "--memory", "keyword", "--out", "out", "--concurrency", 4]
    stopped = Oncall(tmp_path).run("trial", "run", *options, check=False)
    assert "429 Too Many Requests" in stopped.stdout
    assert "points" not in stopped.stdout
    assert "−100 to +100" not in (tmp_path / "out" / "report.html").read_text()


def test_a_node_agent_meets_two_memories_under_the_rate_limit(oncall):
    require_program("node")
    for name in ("guess.py", "guess.mjs"):
        shutil.copy(EXAMPLES / name, oncall.folder)
    report = oncall.json(
        *("trial", "run", "--task", "guess:trial", "--agent-command", "node guess.mjs"),
        *("--memory", "hindsight", "--memory", "words=keyword", "--arms", "memory,none"),
        *("--trials", 1, "--sessions", 2, "--runs", 2, "--concurrency", 3, "--out", "out"),
        env={"ONCALL_MODEL_REQUESTS_PER_MINUTE": "1000"},
    )
    assert list(report["arms"]) == ["memory:hindsight", "memory:words", "none"]
    assert (report["warnings"], report["comparisons"][0]["against"]) == ([], "memory:words")
    assert "guess.mjs" in report["provenance"]["files"]
    assert calls_counted(oncall) == report["finished"]["count"] == 12


def test_a_trial_that_0_1_began_resumes(trial_run, service_settings, tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/0.1/trial", tmp_path / "old")
    begun = (folder / "results.jsonl").read_text().splitlines(keepends=True)[:6]
    (folder / "results.jsonl").write_text("".join(begun))
    design = ["--trials", 1, "--sessions", 2, "--runs", 2, "--arms", "memory,none"]
    report = trial_run.json("--task", "quirk", "--out", folder, *design)
    assert report["finished"] == {"count": 8, "total": 8}
    assert (folder / "results.jsonl").read_text().startswith("".join(begun))


async def turn_of(program, timeout=60, brief="Go"):
    agent = CommandAgent(shlex.join([sys.executable, "-IS", "-c", f"import os, sys\n{program}"]))
    turn = Turn(brief=brief, history=[], recalled=[Document(id="n", text="ü")], seed=7)
    return await take_turn(agent, Echo(0), turn, timeout)


async def test_a_command_reads_the_turn_and_its_reply_and_standard_error_are_kept():
    reply = {"action": {"door": 1}, "cites": ["n"], "reason": None, "input_tokens": 5}
    row = await turn_of(f"sys.stderr.write(sys.stdin.read()); print({json.dumps(reply)!r})")
    assert (row["action"], row["cites"], row["usage"].input_tokens) == ('{"door": 1}', ["n"], 5)
    notes = [{"id": "n", "text": "ü"}]
    assert json.loads(row["stderr"]) == {"brief": "Go", "history": [], "recalled": notes, "seed": 7}


@pytest.mark.parametrize(
    ("program", "said"),
    [
        ("raise OSError('429')", "exited with 1: OSError: 429"),
        ("print('Thinking...')", "must be one JSON object"),
        ("print('{}')", "action: Field required"),
        ("while True: print('x' * 9999)", "longer than 1,000,000 bytes"),
    ],
)
async def test_a_command_that_breaks_the_protocol_has_failed(program, said):
    row = await turn_of(program, brief="never read " * 50_000)
    assert said in row["failure"].message


async def test_a_command_that_hangs_is_ended():
    row = await turn_of("import time; print(os.getpid(), file=sys.stderr); time.sleep(60)", 2)
    assert row["failure"].message == "it took more than 2 s"
    with pytest.raises(ProcessLookupError):
        os.kill(int(row["stderr"]), 0)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["mem0"], "NAME=module:factory"),
        (["json:loads"], "NAME=module:factory"),
        (["keyword", "keyword"], "two are named"),
        (["a=json:nothing"], "cannot be loaded"),
        (["a=os:sep"], "a class or a function"),
    ],
)
def test_a_memory_that_cannot_be_used_says_why(options, said, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    with pytest.raises(InputError, match=said):
        load_memories(options, Trial(task=Echo))


def test_every_change_of_code_is_named():
    before = CodeVersion(
        agent="a", memories={"memory:m": "x:M"}, revision="111", files={}, packages={"mem0ai": "1"}
    )
    now = CodeVersion(
        agent="b",
        memories={"memory:m": "y:M"},
        revision="222",
        files={},
        packages={"mem0ai": "2", "ruff": "1"},
    )
    assert replacements(before, now) + edits(before, now) == [
        "the agent was a and is now b",
        "memory:m was x:M and is now y:M",
        "the Git revision was 111 and is now 222",
        "mem0ai was 1 and is now 2",
    ]
