"""The variants ("arms") of an agent trial, which differ in what the agent may remember."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator
from pydantic_core import PydanticCustomError

from oncall_memory.retrieval.memory import Document

MEMORY = "memory"  # the arm of a trial with one memory; several are `memory:NAME`
BASELINE = "none"


@dataclass(frozen=True)
class TrialArm:
    """One variant of an agent memory test, which sets what the agent knows of earlier sessions."""

    description: str
    remembers: bool = False  # it retains every run, and recalls from the second session on
    keeps_context: bool = False
    placebo: bool = False

    @property
    def spans_sessions(self) -> bool:
        """Whether this variant gives the agent input that depends on its earlier sessions."""
        return self.remembers or self.keeps_context or self.placebo


ARMS = {
    MEMORY: TrialArm(
        "Keeps a note of every run, and recalls from the second session on.", remembers=True
    ),
    BASELINE: TrialArm("Knows only the runs of the present session."),
    "placebo": TrialArm("Is given as many notes as memory is, about other things.", placebo=True),
    "full_history": TrialArm(
        "Nothing is wiped between sessions. For reference.", keeps_context=True
    ),
}


def arm_named(name: str) -> TrialArm:
    return ARMS[name.partition(":")[0]]


def _known(name: str) -> str:
    if name not in ARMS and not name.startswith(f"{MEMORY}:"):
        raise PydanticCustomError("arm", f"Input should be any of {', '.join(ARMS)}")
    return name


TrialArmName = Annotated[str, AfterValidator(_known)]

_SENTENCES = (
    "The weekly meeting moved to the room on the second floor.",
    "The office plants were watered, and one was repotted.",
    "A new coffee grinder arrived for the kitchen.",
    "The bicycle racks by the entrance were repainted.",
    "Visitors now sign in at the side door.",
    "The printer near the stairs was given new toner.",
    "Lunch on Friday was ordered from the place across the road.",
    "Somebody left a blue umbrella in the hallway.",
    "The windows are cleaned on the first Monday of the month.",
    "Parcels are kept at the front desk until evening.",
    "The book club picked a novel about a lighthouse.",
    "The fire drill took place in the morning, in light rain.",
)


def placebo_notes(real: Sequence[Document], most: int, seed: int) -> list[Document]:
    """Make up to `most` filler notes for a placebo control, with real notes' ids and lengths."""
    draw = random.Random(seed)
    notes = []
    for note in draw.sample(list(real), min(most, len(real))):
        text = draw.choice(_SENTENCES)
        while len(text) + 25 < len(note.text):
            text += f" {draw.choice(_SENTENCES)}"
        notes.append(Document(id=note.id, text=text))
    return notes
