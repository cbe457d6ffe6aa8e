"""What commands take, beside a bare client and beside release 0.2, and what an idle server uses."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import psutil

from benchmarks.common import table, timed
from testkit.server import Oncall, Server, wait_until

RELEASE_0_2 = "903365b"
TITLE = "every service in the cluster is answering 503"
PAIRS = 5
SETTLING, IDLE = 12, 30  # seconds
BARE_CLIENT = f"""
import sys, httpx, pydantic, pydantic_settings, rich.console, typer
reply = httpx.post(sys.argv[1] + "/api/incidents/analyze", json={{"title": "{TITLE}"}},
                   timeout=None, trust_env=False, verify=False)
print(reply.raise_for_status().json()["recommendation"])
"""


def release_0_2(folder: Path) -> Oncall:
    """Its source from git, on today's libraries."""
    folder.mkdir()
    source = subprocess.check_output(["git", "archive", RELEASE_0_2, "src"])
    subprocess.run(["tar", "-x"], input=source, cwd=folder, check=True)
    program = folder / "oncall"
    program.write_text(f"#!{sys.executable}\nfrom oncall_memory.cli.main import main\nmain()")
    program.chmod(0o700)
    return Oncall(folder, {"PYTHONPATH": str(folder / "src")}, program)


def without_server(oncall: Oncall, postmortems: Path) -> tuple[float, float]:
    """The seconds of an import and of a diagnosis, in a home that has been used before."""
    oncall.run("resolve", "--title", "Queue stalls", "--fix", "Drain it")
    importing = timed(lambda: oncall.run("import", postmortems, check=False))
    assert oncall.json("list")["total"] > 1
    return importing, timed(lambda: oncall.run("diagnose", "--title", TITLE))


def cost(work: Callable[[], object]) -> tuple[float, float]:
    """The seconds that a child process takes: by the clock, and of the processor."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return timed(work), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def idle_share(server: Server) -> float:
    """The part of a core that the server uses, with its supervisor, Postgres and Hindsight."""

    def used() -> float:
        root = psutil.Process(server.process.pid)
        return sum(sum(one.cpu_times()[:4]) for one in [root, *root.children(recursive=True)])

    time.sleep(SETTLING)
    before = used()
    time.sleep(IDLE)
    return (used() - before) / IDLE


def main(folder: Path, history: Path) -> None:
    postmortems = (history.parents[1] / "postmortems").resolve()
    if not postmortems.is_dir():
        raise SystemExit(f"{postmortems} is missing. docs/benchmarks.md says what it is.")
    oncall = Oncall(folder / "now")
    importing, diagnosing = without_server(oncall, postmortems)
    old_importing, old_diagnosing = without_server(release_0_2(folder / "old"), postmortems)

    bare = Oncall(folder, program=sys.executable)
    with oncall.serve() as server:
        wait_until(lambda: not server.health()["memory"]["index"]["pending"], "all is indexed")
        asks = (
            lambda: oncall.run("diagnose", "--title", TITLE),
            lambda: bare.run("-c", BARE_CLIENT, server.url),
        )
        asks[0]()  # the server's first diagnosis loads its models
        runs = [[seconds for ask in asks for seconds in cost(ask)] for _ in range(PAIRS)]
        clock, processor, bare_clock, bare_processor = map(median, zip(*runs, strict=True))
        idle = idle_share(server)

    rows = [
        ("`diagnose` with a server, against a bare client", clock, bare_clock, "1.5"),
        ("The same, in the client's processor time", processor, bare_processor, "1.5"),
        ("`diagnose` with no server, against 0.2", diagnosing, old_diagnosing, "0.33"),
        ("`import` of the postmortems, against 0.2", importing, old_importing, "0.5"),
    ]
    table(
        ["", "Seconds", "Baseline", "Ratio", "Target"],
        [(name, f"{a:.2f}", f"{b:.2f}", f"{a / b:.2f}", target) for name, a, b, target in rows],
    )
    print(f"An idle server with its services: {idle:.1%} of a core. The target is under 2%.")
