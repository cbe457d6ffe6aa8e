"""Fit the judgements of causes, remedies and attempts, and score them on what is left out.

Run `python -m training.wording` from the repository's root. It rewrites matching/wording.json.
"""

import json
import random
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from oncall_memory.matching import attempts, causes, remedies
from oncall_memory.matching.embedding import embed_blocking
from oncall_memory.matching.fitted import WEIGHTS_FILE, Features, Meanings, meanings_of

SHARE_OF_UNRELATED = 0.01  # of the pairs from two families, which are all easy
FOLDS = 5


class Example(NamedTuple):
    features: Features
    label: bool
    fold: int


def read(name: str) -> dict[str, list[list[str]]]:
    """Under each bracketed heading, its lines, each split at |."""
    sections: dict[str, list[list[str]]] = {}
    for line in Path(__file__).with_name(name).read_text().splitlines():
        if line.startswith("["):
            section = sections[line.strip("[]")] = []
        elif line and not line.startswith("#"):
            section.append(line.split(" | "))
    return sections


def pairs(name: str) -> Iterator[tuple[str, str, bool, int]]:
    """Two wordings, whether they mean the same, and the first one's family."""
    wordings = [
        (text, number, family)
        for family, lines in enumerate(read(name).values())
        for number, line in enumerate(lines)
        for text in line
    ]
    chance = random.Random(0)
    for (one, a, family), (other, b, other_family) in combinations(wordings, 2):
        if family == other_family or chance.random() < SHARE_OF_UNRELATED:
            yield one, other, (family, a) == (other_family, b), family


def examples(question: str, embedded: bool) -> Iterator[Example]:
    def meanings(*texts: str) -> Meanings:
        return meanings_of(texts) if embedded else {}

    if question == "cause":
        for one, other, same, family in pairs("causes.txt"):
            features = causes.cause_features(one, other, None, meanings(one, other))
            yield Example(features, same, family)
    elif question == "remedy":
        for one, other, same, family in pairs("remedies.txt"):
            a, b = remedies.acts_in(one)[-1], remedies.acts_in(other)[-1]
            yield Example(
                remedies.act_features(a, b, meanings(a.text, b.text)),
                same,
                family,
            )
    else:
        name = "mitigations.txt" if question == "mitigation" else "attempts.txt"
        for kinds, lines in read(name).items():
            for number, clause in enumerate(clause for line in lines for clause in line):
                features = attempts.clause_features(clause, meanings(clause))
                yield Example(features, question in kinds, number % FOLDS)


def fit(question: str, embedded: bool) -> Features:
    features, labels, folds = zip(*examples(question, embedded), strict=True)
    names = DictVectorizer(sparse=False)
    x, y = names.fit_transform(features), np.array(labels)
    module = {"cause": causes, "remedy": remedies}.get(question, attempts)
    # Pairs that differ outnumber those that agree here far more than they do in use.
    weight = "balanced" if module is attempts else {True: 2, False: 1}
    model = LogisticRegression(C=1 if module is attempts else 10, class_weight=weight, max_iter=999)
    left_out = cross_val_predict(
        model, x, y, groups=folds, cv=LeaveOneGroupOut(), method="predict_proba"
    )[:, 1]
    counts = [
        f"{(left_out[y == label] >= bar).sum()} of {(y == label).sum()}"
        for bar in (module.YES_FROM, module.MAYBE_FROM)
        for label in (True, False)
    ]
    print(f"| {question} | {'meaning' if embedded else 'words alone'} | {' | '.join(counts)} |")
    model.fit(x, y)
    weights = zip(
        ["bias", *names.feature_names_], [*model.intercept_, *model.coef_[0]], strict=True
    )
    return {name: round(float(value), 3) for name, value in weights if abs(value) >= 0.005}


def main() -> None:
    embed_blocking(["Fail here if the embedding model is missing."])
    print("| Question | By | Yes, rightly | Yes, wrongly | Yes or maybe, rightly | Wrongly |")
    print("|---|---|---|---|---|---|")
    fitted = {
        question: {"meaning": fit(question, True), "words": fit(question, False)}
        for question in ("cause", "remedy", "tried", "failed", "worked", "mitigation")
    }
    WEIGHTS_FILE.write_text(json.dumps(fitted, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
