"""Fit the classifier of findings, and score it with each organisation left out in turn.

    python -m training.findings DATA [--write]

DATA holds `postmortems/ORGANISATION/` and `labels/findings.jsonl`, which lists for each file the
key phrases of the sentences that state its `cause`, its `fix` and what `failed`.
"""

import argparse
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from oncall_memory.imports.reader import read_paths
from oncall_memory.matching.embedding import embed_blocking
from oncall_memory.matching.findings import classifier
from oncall_memory.matching.findings.classifier import (
    KINDS,
    PLACES,
    Classifier,
    Matrix,
    choose,
    layout,
    weighted_grams,
    wording,
)
from oncall_memory.matching.findings.sentences import Sentence, sentences_of
from oncall_memory.records.models import Finding

WEIGHTS = Path(classifier.__file__).with_name("weights.json")
EXAMPLES = Path(__file__).with_name("findings_examples.txt")
ACCOUNTS = Path(__file__).with_name("findings_accounts.txt")

# How much each group of features may count, against the embedding and the words.
CUES, LAYOUT = 0.3, 0.4
NOT_FOR_FAILED = ("timeline", "clock", "position", "position in section", "length")
FEWEST_USES = 3  # write-ups or examples in which a word must occur
FALSE_ALARMS = 0.17  # of write-ups with no failed remedy, at the threshold for `failed`
THRESHOLDS = (0.4, 0.3)  # for the cause and the fix, where a miss costs more than a wrong guess


@dataclass(frozen=True)
class WriteUp:
    organisation: str
    phrases: dict[str, list[str]]
    text: str
    sentences: list[Sentence]
    labels: np.ndarray  # a row a sentence, a column a kind
    dense: Matrix  # cues and layout
    meaning: Matrix


def is_right(text: str, phrases: Sequence[str]) -> bool:
    def bare(text: str) -> str:
        return " ".join(re.findall(r"[^\W_]+", text.casefold()))

    return any(bare(phrase) in bare(text) for phrase in phrases)


def labelled(data: Path) -> Iterator[tuple[dict[str, Any], Path]]:
    for line in (data / "labels/findings.jsonl").read_text().splitlines():
        row = json.loads(line)
        yield row, data / "postmortems" / row["corpus"] / row["file"]


def load(row: dict[str, Any], path: Path) -> WriteUp:
    (incident,) = read_paths([path], findings=False).incidents
    return with_features(incident.narrative or "", row)


def with_features(text: str, row: dict[str, Any]) -> WriteUp:
    sentences = sentences_of(text)
    labels = np.array([[is_right(s.text, row[kind]) for kind in KINDS] for s in sentences])
    dense = np.hstack([classifier.cues(sentences), layout(sentences)])
    vectors = embed_blocking([wording(sentence) for sentence in sentences])
    return WriteUp(row["corpus"], row, text, sentences, labels, dense, classifier.meaning(vectors))


def examples(write_ups: Sequence[WriteUp]) -> list[WriteUp]:
    """Each invented sentence, with the average place of its kind, so that it teaches only words."""
    labels = np.vstack([write_up.labels for write_up in write_ups])
    dense = np.vstack([write_up.dense for write_up in write_ups])
    found = []
    for line in EXAMPLES.read_text().splitlines():
        if line.startswith("["):
            label = np.array([[kind in line for kind in KINDS]])
        elif line and not line.startswith("#"):
            sentences = [Sentence(line, 0, 0, (), listed=False, afterwards=False)]
            cues = classifier.cues(sentences)
            place = dense[(labels == label).all(axis=1)].mean(axis=0)[None, cues.shape[1] :]
            meaning = classifier.meaning(embed_blocking([line]))
            found.append(WriteUp("", {}, line, sentences, label, np.hstack([cues, place]), meaning))
    return found


@cache
def accounts() -> list[WriteUp]:
    """Invented sentences in their order, which teach what those around a remedy say of it."""
    found = []
    for account in ACCOUNTS.read_text().split("\n\n")[1:]:
        row = {kind: re.findall(rf"\[{kind}\] (.+)", account) for kind in KINDS}
        heading = "Timeline" if ":" in account else "What happened"
        text = re.sub(r"\[\w+\] ", "", account)
        found.append(with_features(f"## {heading}\n{text}", row | {"corpus": ""}))
    return found


def fit(write_ups: Sequence[WriteUp]) -> dict[str, Any]:
    """The weights, as the product reads them, but for the threshold of `failed`."""
    write_ups = [*write_ups, *examples(write_ups), *accounts()]
    sentences = [sentence for write_up in write_ups for sentence in write_up.sentences]
    uses = Counter(
        g for w in write_ups for g in {g for s in w.sentences for g in classifier.grams(s)}
    )
    spread = Counter(gram for sentence in sentences for gram in set(classifier.grams(sentence)))
    idf = {
        gram: round(1 + math.log(len(sentences) / spread[gram]), 2)
        for gram in sorted(uses)
        if uses[gram] >= FEWEST_USES
    }
    vectorizer = DictVectorizer().fit([dict.fromkeys(idf, 1)])
    grams = vectorizer.transform([weighted_grams(s, idf) for s in sentences])
    labels = np.vstack([write_up.labels for write_up in write_ups])
    dense = np.vstack([write_up.dense for write_up in write_ups])
    meaning = np.vstack([write_up.meaning for write_up in write_ups])
    cues = classifier.cues(sentences[:1]).shape[1]
    scale = np.array([[CUES] * len(KINDS)] * cues + [[LAYOUT] * len(KINDS)] * len(PLACES))
    # Where a failed remedy is told differs so much between teams that it misleads.
    scale[[cues + PLACES.index(name) for name in NOT_FOR_FAILED], -1] = 0

    def regression(dense: np.ndarray, scale: np.ndarray) -> dict[str, Any]:
        models = [
            LogisticRegression(class_weight="balanced", solver="liblinear").fit(
                sparse.hstack([grams, sparse.csr_matrix(dense * own)], format="csr"), column
            )
            for column, own in zip(labels.T, scale.T, strict=True)
        ]
        weights = np.vstack([model.coef_ for model in models]).T
        return {
            "grams": weights[: len(idf)].round(2).tolist(),
            "dense": (weights[len(idf) :] * scale).round(3).tolist(),
            "intercept": [round(float(model.intercept_[0]), 3) for model in models],
            "thresholds": [*THRESHOLDS, 0.5],
        }

    whole = np.vstack([scale, np.ones((meaning.shape[1], len(KINDS)))])
    return {
        "idf": idf,
        "by_meaning": regression(np.hstack([dense, meaning]), whole),
        "by_words": regression(dense, scale),
    }


def chances(fitted: Classifier, name: str, write_up: WriteUp) -> Matrix:
    grams = [weighted_grams(sentence, fitted.idf) for sentence in write_up.sentences]
    if name == "by_words":
        return fitted.by_words.probabilities(grams, write_up.dense)
    return fitted.by_meaning.probabilities(grams, np.hstack([write_up.dense, write_up.meaning]))


def failed_threshold(scored: Sequence[tuple[WriteUp, Matrix]]) -> float:
    alarms = [
        max((failed for *others, failed in found if failed > max(others)), default=0)
        for write_up, found in scored
        if not write_up.phrases["failed"]
    ]
    return round(float(np.quantile(alarms, 1 - FALSE_ALARMS)), 3)


def report(found: Sequence[tuple[dict[str, list[str]], Sequence[Finding]]]) -> str:
    """How often a kind is right in its best two, of the write-ups that have one."""
    parts = []
    for kind in KINDS:
        hits = [
            any(f.kind == kind and is_right(f.quote, phrases[kind]) for f in findings)
            for phrases, findings in found
            if phrases[kind]
        ]
        parts.append(f"{kind} {sum(hits)} of {len(hits)}")
    alarms = [any(f.kind == "failed" for f in fs) for phrases, fs in found if not phrases["failed"]]
    return f"{', '.join(parts)}, false alarms {sum(alarms)} of {len(alarms)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help=f"replace {WEIGHTS.name}")
    arguments = parser.parse_args()
    write_ups = [load(row, path) for row, path in labelled(arguments.data)]
    organisations = sorted({write_up.organisation for write_up in write_ups})

    @cache
    def without(left_out: frozenset[str]) -> Classifier:
        return Classifier.from_json(fit([w for w in write_ups if w.organisation not in left_out]))

    def unseen(name: str, *withheld: str) -> list[tuple[WriteUp, Matrix]]:
        """The others' write-ups, each by a fit that saw neither its own nor these organisations."""
        return [
            (w, chances(without(frozenset([w.organisation, *withheld])), name, w))
            for w in write_ups
            if w.organisation not in withheld
        ]

    weights = fit(write_ups)
    for name in ("by_meaning", "by_words"):
        scored = unseen(name)
        found = []
        for organisation in organisations:
            thresholds = np.array([*THRESHOLDS, failed_threshold(unseen(name, organisation))])
            own = [
                (w.phrases, choose(w.text, w.sentences, c, thresholds))
                for w, c in scored
                if w.organisation == organisation
            ]
            print(f"  {organisation}: {report(own)}")
            found += own
        weights[name]["thresholds"][-1] = failed_threshold(scored)
        print(f"{name}: {report(found)}")
        shipped = np.array(weights[name]["thresholds"])
        found = [(w.phrases, choose(w.text, w.sentences, c, shipped)) for w, c in scored]
        print(f"{name}, at the thresholds {shipped} that all write-ups set: {report(found)}")
    if arguments.write:
        WEIGHTS.write_text(json.dumps(weights, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
