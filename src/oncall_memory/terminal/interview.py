"""Asks a person one question after another. Each answer is saved at once, and can be undone."""

import signal
from collections.abc import Awaitable, Callable

from oncall_memory.errors import ConflictError, InputError
from oncall_memory.terminal.output import say

Undo = Callable[[], Awaitable[object]]
# Asks and saves. Returns what takes the answer back, or None if nothing was saved.
Question = Callable[[], Awaitable[Undo | None]]


class _StopError(Exception):
    """Raised when the person quits the interview."""


class _UndoError(Exception):
    """Raised when the person asks to undo their last answer."""


async def interview(question_at: Callable[[int, int], Awaitable[Question | None]]) -> int:
    """Ask a series of questions at the terminal, and return how many answers were saved.

    `question_at(asked, skipped)` returns the next question, or None when there are no more.
    """
    say("Enter skips a question, u undoes the last answer and q stops. Each is saved at once.")
    saved: list[tuple[int, Undo]] = []  # a question's place, and what undoes its answer
    place = 0
    while (question := await question_at(place, place - len(saved))) or saved:
        try:
            if question is None:
                ask("\nThat was the last. Enter ends, and u undoes it")
                break
            if undo := await question():
                saved.append((place, undo))
            place += 1
        except (InputError, ConflictError) as error:
            say(str(error))
        except _UndoError:
            say("Undone." if saved else "There is nothing to undo.")
            if saved:
                place, undo = saved.pop()
                await undo()
        except _StopError:
            say("\nStopped. Run the same command to go on." if question else "")
            break
    return len(saved)


def ask(question: str) -> str:
    """Prompt for a reply at the terminal. "q" and "u" raise, to quit or undo in `interview`."""
    # The event loop's own handler of Ctrl-C would leave `input` waiting.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        reply = input(f"{question}: ").strip()
    except (EOFError, KeyboardInterrupt):
        raise _StopError from None
    finally:
        signal.signal(signal.SIGINT, handler)
    if reply.lower() in ("q", "u"):
        raise _StopError if reply.lower() == "q" else _UndoError
    return reply
