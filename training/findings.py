"""Fit the classifiers of findings and triggers, and score all that is read from a write-up.

Each organisation is scored by a fit that left it out.

    python -m training.findings DATA [--write]

DATA holds `postmortems/ORGANISATION/`; `labels/findings.jsonl`, which lists for each file the key
phrases of the sentences that state its `cause`, its `fix` and what `failed`; and
`labels/reviews.jsonl`, with its `trigger`, `impact_minutes` and `action_items`.
"""

import argparse
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
    layout,
    tf_idf,
    wording,
)
from oncall_memory.matching.findings.sentences import Sentence, sentences_of
from oncall_memory.matching.findings.triggers import TriggerClassifier, evidence, mean_embedding
from oncall_memory.records.models import Incident

TRIGGER_EXAMPLES = Path(__file__).with_name("triggers.txt")
EXAMPLES = Path(__file__).with_name("findings_examples.txt")
ACCOUNTS = Path(__file__).with_name("findings_accounts.txt")

# How much each group of features may count, against the embedding and the words.
CUES, LAYOUT = 0.3, 0.4
NOT_FOR_FAILED = ("timeline", "clock", "position", "position in section", "length")
FEWEST_USES = 3  # write-ups or examples in which a word must occur


@dataclass(frozen=True)
class WriteUp:
    organisation: str
    truth: dict[str, Any]
    text: str
    sentences: list[Sentence]
    labels: np.ndarray  # a row a sentence, a column a kind
    dense: Matrix  # cues and layout
    meaning: Matrix
    record: Incident | None = None  # of a real one


def is_right(text: str, phrases: Sequence[str]) -> bool:
    def bare(text: str) -> str:
        return " ".join(re.findall(r"[^\W_]+", text.casefold()))

    return any(bare(phrase) in bare(text) for phrase in phrases)


def labelled(data: Path) -> Iterator[WriteUp]:
    """Import each organisation's folder, and pair its write-ups with their labels."""
    truths: dict[tuple[str, str], dict[str, Any]] = {}
    for name in ("findings", "reviews"):
        for row in map(json.loads, (data / f"labels/{name}.jsonl").read_text().splitlines()):
            truths.setdefault((row["corpus"], row["file"]), {}).update(row)
    for organisation in sorted({organisation for organisation, _ in truths}):
        reading = read_paths([data / "postmortems" / organisation], findings=False)
        for record in reading.incidents:
            truth = truths[organisation, Path(reading.origins[record.id].file).name]
            yield replace(with_features(record.narrative or "", truth), record=record)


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
    """Fit the classifier of findings. Returns its weights, as the product reads them."""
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
    grams = vectorizer.transform([tf_idf(classifier.grams(s), idf) for s in sentences])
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
        }

    whole = np.vstack([scale, np.ones((meaning.shape[1], len(KINDS)))])
    return {
        "idf": idf,
        "by_meaning": regression(np.hstack([dense, meaning]), whole),
        "by_words": regression(dense, scale),
    }


def fit_triggers(write_ups: Sequence[WriteUp], fitted: Classifier) -> dict[str, Any]:
    """Fit the classifier of triggers on these write-ups and on the invented statements."""
    texts = [evidence(w.record.title, w.text, fitted) for w in write_ups if w.record]
    answers = [w.truth["trigger"] for w in write_ups if w.record]
    for line in TRIGGER_EXAMPLES.read_text().splitlines():
        if line.startswith("["):
            answer = line.strip("[]")
        elif line and not line.startswith("#"):
            texts.append([line])
            answers.append(answer)
    stems = [classifier.stems(" ".join(told)) for told in texts]
    spread = Counter(stem for text in stems for stem in set(text))
    idf = {s: round(1 + math.log(len(texts) / n), 2) for s, n in sorted(spread.items()) if n > 1}
    words = DictVectorizer().fit([idf]).transform([tf_idf(text, idf) for text in stems])
    features = sparse.hstack([words, sparse.csr_matrix([mean_embedding(told) for told in texts])])
    model = LogisticRegression(C=5, class_weight="balanced", max_iter=999).fit(features, answers)
    weights = model.coef_.T.round(2).tolist()
    return {
        "answers": [None if name == "unknown" else name for name in model.classes_],
        "idf": idf,
        "weights": dict(zip(idf, weights, strict=False)),
        "meaning": weights[len(idf) :],
        "intercept": model.intercept_.round(3).tolist(),
    }


def score(write_up: WriteUp, fitted: Classifier, triggers: TriggerClassifier) -> Counter[str]:
    """Count what was read rightly and wrongly from one write-up."""
    record, truth = write_up.record, write_up.truth
    assert record
    counts: Counter[str] = Counter(write_ups=1)
    for way, embed in (("", True), ("by words alone: ", False)):
        findings = fitted.find(write_up.text, embed=embed)
        quotes = {kind: [f.quote for f in findings if f.kind == kind] for kind in KINDS}
        quotes["failed"] += [r.note or r.action for r in record.remedies if r.failed]
        right = {kind: [is_right(quote, truth[kind]) for quote in quotes[kind]] for kind in KINDS}
        for kind in KINDS:
            counts[f"{kind} labelled"] = bool(truth[kind])
            counts[f"{way}{kind} found"] = any(right[kind])
        counts[f"{way}failed claimed where none"] = bool(quotes["failed"] and not truth["failed"])
        counts[f"{way}failed quotations"] = len(right["failed"])
        counts[f"{way}failed quotations right"] = sum(right["failed"])

    trigger = triggers.propose(evidence(record.title, write_up.text, fitted))
    counts["trigger given"] = trigger is not None
    counts["trigger right"] = trigger == truth["trigger"]

    minutes, true_minutes = record.impact_minutes, truth["impact_minutes"]
    is_near = None not in (minutes, true_minutes) and minutes / 1.5 <= true_minutes <= minutes * 1.5
    counts["duration labelled"] = true_minutes is not None
    counts["duration right"] = is_near
    counts["duration wrong"] = minutes is not None and not is_near

    phrases = [item["phrase"] for item in truth["action_items"]]
    listed = [item.text for item in record.action_items]
    counts["action items labelled"] = len(phrases)
    counts["action items found"] = sum(any(is_right(t, [p]) for t in listed) for p in phrases)
    counts["action items listed"] = len(listed)
    counts["action items real"] = sum(is_right(text, phrases) for text in listed)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the product's weights")
    arguments = parser.parse_args()
    write_ups = list(labelled(arguments.data))
    scores = {}
    for organisation in sorted({write_up.organisation for write_up in write_ups}):
        others = [w for w in write_ups if w.organisation != organisation]
        fitted = Classifier.from_json(fit(others))
        triggers = TriggerClassifier(**fit_triggers(others, fitted))
        own = [score(w, fitted, triggers) for w in write_ups if w.organisation == organisation]
        scores[organisation] = {name: sum(counts[name] for counts in own) for name in own[0]}
    print(f"| | {' | '.join(scores)} | All |")
    for name in next(iter(scores.values())):
        row = [counts[name] for counts in scores.values()]
        print(f"| {name} | {' | '.join(map(str, row))} | {sum(row)} |")
    if arguments.write:
        weights = fit(write_ups)
        trigger_weights = fit_triggers(write_ups, Classifier.from_json(weights))
        for name, content in (("weights.json", weights), ("triggers.json", trigger_weights)):
            file = Path(classifier.__file__).with_name(name)
            file.write_text(json.dumps(content, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
