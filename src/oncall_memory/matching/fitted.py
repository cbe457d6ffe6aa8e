"""The small logistic models behind `same_cause`, `same_remedy` and `find_failed_attempts`.

`python -m training.wording` fits them and writes `wording.json`.
"""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from oncall_memory.errors import UnavailableError
from oncall_memory.matching.embedding import Vectors, embed_blocking, readable

Answer = Literal["yes", "maybe", "no"]

WEIGHTS_FILE = Path(__file__).with_name("wording.json")

Features = dict[str, float]
Meanings = Mapping[str, Vectors]


@dataclass(frozen=True, slots=True)
class Judgement:
    """A classifier's yes, maybe or no to a question such as "are these two causes the same?"."""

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


def meanings_of(texts: Iterable[str]) -> Meanings:
    """Map each text to its embedding, leaving out any that cannot be embedded."""
    wanted = [text for text in dict.fromkeys(texts) if readable(text)]
    try:
        return dict(zip(wanted, embed_blocking(wanted), strict=True))
    except UnavailableError:
        return {}


def probability(question: str, features: Features) -> float:
    """Score features with the logistic model named `question`, giving a probability of yes."""
    weights = _weights()[question]["meaning" if "meaning" in features else "words"]
    score = weights["bias"] + sum(weights.get(name, 0) * x for name, x in features.items())
    return 1 / (1 + math.exp(-score))


def judgement(probability: float, *, yes: float, maybe: float) -> Judgement:
    """Turn a probability into yes, maybe or no, by the thresholds `yes` and `maybe`."""
    answer: Answer = "yes" if probability >= yes else "maybe" if probability >= maybe else "no"
    return Judgement(answer, round(probability, 3))


@cache
def _weights() -> dict[str, dict[str, Features]]:
    return dict(json.loads(WEIGHTS_FILE.read_bytes()))
