"""Progress of a long job, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oncall_memory.terminal.output import progress

Meter = Callable[[int, int], None]  # done, total

_LINE_INTERVAL = 5.0


@contextmanager
def meter(label: str) -> Iterator[Meter]:
    """Yield a function that shows progress: a bar in a terminal, or a line every few seconds."""
    if not sys.stderr.isatty():
        yield _lines(label)
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _lines(label: str) -> Meter:
    next_line, shown = 0.0, -1

    def show(done: int, total: int) -> None:
        nonlocal next_line, shown
        if shown != done < total and time.monotonic() >= next_line:
            next_line, shown = time.monotonic() + _LINE_INTERVAL, done
            progress(f"{label}: {done:,} of {total:,}")

    return show
