"""What every question about language is answered with."""

from dataclasses import dataclass
from typing import Literal

Answer = Literal["yes", "maybe", "no"]


@dataclass(frozen=True, slots=True)
class Judgement:
    """Yes, maybe or no. Assert only what is `sure`; show and warn of what is `possible`."""

    answer: Answer
    probability: float | None = None  # of yes, where a fitted model gives one

    @property
    def sure(self) -> bool:
        return self.answer == "yes"

    @property
    def possible(self) -> bool:
        return self.answer != "no"

    def __bool__(self) -> bool:
        raise TypeError("A judgement may be unsure: ask for .sure or .possible.")


YES, MAYBE, NO = Judgement("yes"), Judgement("maybe"), Judgement("no")
