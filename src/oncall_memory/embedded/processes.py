"""Starting the services' processes, and ending those that an earlier run left behind."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from oncall_memory.embedded.logs import open_log

# All that the services inherit. The user's HINDSIGHT_API_*, PG* and provider keys are meant for
# other programs, and would silently reconfigure ours.
_INHERITED = {
    "ONCALL_HINDSIGHT_STOCK",
    *("PATH", "HOME", "USER", "LANG", "TMPDIR", "XDG_CACHE_HOME"),
    *("LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
}
_INHERITED_PREFIXES = ("LC_", "HF_", "OMP_", "OPENBLAS_")
_PR_SET_PDEATHSIG = 1


def inherited_environment() -> dict[str, str]:
    """Return the environment variables that a service may inherit from this process."""
    return {
        name: value
        for name, value in os.environ.items()
        if name.upper() in _INHERITED or name.startswith(_INHERITED_PREFIXES)
    }


def spawn(
    command: Sequence[str | Path], log: Path, stop_signal: signal.Signals, **options: Any
) -> subprocess.Popen[bytes]:
    """Start a subprocess that logs to `log`. On Linux it gets `stop_signal` if its parent dies."""
    with open_log(log) as output:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            preexec_fn=_die_with_parent(stop_signal),
            **options,
        )


def _die_with_parent(stop_signal: signal.Signals) -> Callable[[], object] | None:
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(stop_signal))


def find(matches: Callable[[list[str]], bool], owners: set[int]) -> list[psutil.Process]:
    """List the processes whose command line passes `matches` and whose uid is in `owners`."""
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.uids().real in owners and matches(process.cmdline()):
                found.append(process)
    return found


def end(processes: list[psutil.Process], stop_signal: signal.Signals, timeout: float) -> None:
    """Signal the processes, and kill those that are still alive after `timeout` seconds."""
    for next_signal in (stop_signal, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(next_signal)
        deadline = time.monotonic() + timeout
        while (processes := list(filter(is_alive, processes))) and time.monotonic() < deadline:
            time.sleep(0.05)


def is_alive(process: psutil.Process) -> bool:
    """Whether the process still runs. A zombie does not: in a container nothing may reap it."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
