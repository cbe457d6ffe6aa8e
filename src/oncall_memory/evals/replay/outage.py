"""Tell a model that is down from a call that failed."""

from collections.abc import Callable

from oncall_memory.evals.runs.progress import Paused
from oncall_memory.llm.protocol import Failure

# Asking again after a bad reply would give an arm two tries; after these, there was no reply.
PROVIDER_FAULTS = ("timeout", "unavailable")

_IN_A_ROW = 3  # questions; one long incident may time out in every arm


class OutageWatch:
    """Holds back the calls that got no reply, until it is known that the model is up.

    If it is, they are saved as the failures that they are. If not, the run pauses without them.
    """

    def __init__(self, model: str, *, has_answered: bool = False) -> None:
        self.down = False
        self._model = model
        self._has_answered = has_answered
        self._held: list[tuple[str, Failure, Callable[[], object]]] = []

    def report(self, question: str, failure: Failure | None, save: Callable[[], object]) -> None:
        """Call `save` now, later or never. Raises `Paused` once the model seems to be down."""
        if failure and failure.kind in PROVIDER_FAULTS:
            self._held.append((question, failure, save))
            if self.down or len({asked for asked, _, _ in self._held}) >= _IN_A_ROW:
                self._pause()
        else:
            self._has_answered = True
            self.finish()
            save()

    def finish(self) -> None:
        """Save what is held, unless the model has never replied at all."""
        if self._held and not self._has_answered:
            self._pause()
        while self._held and not self.down:
            self._held.pop(0)[2]()

    def _pause(self) -> None:
        self.down = True
        raise Paused(
            "model",
            f"{self._model} does not answer: {self._held[-1][1].message.rstrip('.')}. "
            "Those calls are not scored, and will be made again.",
        )
