"""Names what set an incident off, by a logistic regression on its likeliest causes.

`python -m training.findings` fits it and writes `triggers.json`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from oncall_memory.matching.embedding import DIMENSIONS, Vectors, unit
from oncall_memory.matching.findings.classifier import Classifier, stems, tf_idf, wording
from oncall_memory.matching.findings.sentences import sentences_of
from oncall_memory.matching.fitted import meanings_of
from oncall_memory.records.models import Trigger

SURE_FROM = 0.34  # of nine answers. It names a trigger for about two in five write-ups
_OPENING, _CAUSES = 2, 5  # sentences


@dataclass(frozen=True)
class TriggerClassifier:
    """Tells from a write-up what kind of event set its incident off."""

    answers: list[Trigger | None]  # None is for a fault of hardware, or a cause never found
    idf: Mapping[str, float]
    weights: Mapping[str, list[float]]  # by stem, one for each answer
    meaning: list[list[float]]  # likewise, by dimension of the embedding
    intercept: list[float]

    def propose(self, told: Sequence[str]) -> Trigger | None:
        """Predict an incident's trigger from sentences of its postmortem, or None if unsure."""
        logits = self.intercept + mean_embedding(told) @ np.array(self.meaning)
        for stem, weight in tf_idf(stems(" ".join(told)), self.idf).items():
            logits += weight * np.array(self.weights[stem])
        chances = np.exp(logits) / np.exp(logits).sum()
        return self.answers[chances.argmax()] if chances.max() >= SURE_FROM else None


def evidence(title: str, write_up: str, classifier: Classifier) -> list[str]:
    """Pick the trigger classifier's input: a postmortem's title, opening and likely causes."""
    if not (sentences := sentences_of(write_up)):
        return [title]
    causes = np.argsort(-classifier.chances_by_words(sentences)[:, 0], kind="stable")[:_CAUSES]
    told = [*sentences[:_OPENING], *(sentences[at] for at in causes)]
    return [title, title, *map(wording, told)]


def mean_embedding(told: Sequence[str]) -> Vectors:
    """Sum the texts' embeddings to a vector of unit length, or of zeros if there are none."""
    meanings = meanings_of(told)
    return unit(sum((meanings[t] for t in told if t in meanings), np.zeros(DIMENSIONS, "f")))


@cache
def fitted_triggers() -> TriggerClassifier:
    """Load the trigger classifier with the weights that ship with the product."""
    return TriggerClassifier(**json.loads((files(__package__) / "triggers.json").read_bytes()))
