"""Reads a file in another process, which is stopped when it takes too much time or memory.

A small file can make a parser work for hours or fill the memory, and a thread cannot be stopped.
"""

import atexit
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from typing import Any, Self, TypeVar

import psutil

from oncall_memory.errors import InputError

Result = TypeVar("Result")

_MB = 10**6
_MOST_KEPT = 300 * _MB  # a process that has grown past this is not kept for the next file
_ADVICE = "Split it, or save it in a simpler format such as Markdown or CSV."


@dataclass(frozen=True)
class Limits:
    """The time and memory that reading one file may use."""

    seconds: float  # of the processor, so that a busy machine refuses no more than an idle one
    memory: int  # bytes

    @classmethod
    def for_size(cls, size: int) -> Self:
        """Return the time and memory allowed for reading a file of `size` bytes."""
        memory = min(500 * _MB + 100 * size, psutil.virtual_memory().total // 2)
        return cls(seconds=30 + 20 * size / _MB, memory=memory)


class _Worker:
    """A subprocess that parses imported files one at a time, and can be killed if it overruns."""

    def __init__(self) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the parent, which then stops it
            )

    def ask(self, limits: Limits, work: Callable[..., object], arguments: object) -> Any:
        """Call `work` in the subprocess, and return its result or the exception that it raised.

        Raises `InputError` if the subprocess crashes or exceeds the time or memory `limits`.
        """
        try:
            self._pipe.send((limits.seconds, work, arguments))
            while not self._pipe.poll(0.02):
                if self.memory() > limits.memory:
                    most = f"{limits.memory // _MB:,} MB of memory"
                    raise InputError(f"Reading it takes over {most}. {_ADVICE}")
            return self._pipe.recv()
        except (EOFError, OSError):
            if self._process.wait() == -signal.SIGPROF:
                most = f"{limits.seconds:,.0f} seconds"
                raise InputError(f"Reading it takes over {most}. {_ADVICE}") from None
            raise InputError(f"The reader crashed on it. {_ADVICE}") from None

    def memory(self) -> int:
        """Return the subprocess's resident memory in bytes, or 0 if it has ended."""
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).memory_info().rss
        return 0

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipe.close()


_turn = threading.Lock()  # so that many uploads at once take no more memory than one
_idle: list[_Worker] = []


def run_within(limits: Limits, work: Callable[..., Result], *arguments: object) -> Result:
    """Call a module-level function in a subprocess, with limits on its time and memory.

    Raises `InputError` if it exceeds them.
    """
    with _turn:
        if _idle and not _idle[0].memory():
            _stop_idle()
        _idle[:] = _idle or [_Worker()]
        try:
            outcome: Result | Exception = _idle[0].ask(limits, work, arguments)
        except BaseException:
            _stop_idle()
            raise
        if _idle[0].memory() > _MOST_KEPT:
            _stop_idle()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _idle.pop().stop()


def _serve(pipe: Connection) -> None:
    while True:
        seconds, work, arguments = pipe.recv()
        signal.setitimer(signal.ITIMER_PROF, seconds)  # its signal ends the process, even in C
        try:
            outcome = work(*arguments)
        except Exception as error:
            error.add_note(traceback.format_exc())  # a traceback does not cross processes
            outcome = error
        signal.setitimer(signal.ITIMER_PROF, 0)
        pipe.send(outcome)
        del arguments, outcome


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # the parent has gone
        _serve(Connection(int(sys.argv[1])))
