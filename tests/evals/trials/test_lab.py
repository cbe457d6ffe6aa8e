import json
import random

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oncall_memory import Document, Turn
from oncall_memory.errors import InputError
from oncall_memory.evals.lab.builtin import TELCO_TRAP, generate_quirk
from oncall_memory.evals.lab.dataset import load_dataset
from oncall_memory.evals.lab.experiment import Scores, clamp_config, read_note, write_note
from oncall_memory.evals.lab.fitting import fit
from oncall_memory.evals.lab.proposers import Sampler, lab_settings
from oncall_memory.evals.lab.task import LabTask, Trainer
from oncall_memory.evals.trials.folder import TrialFolder
from oncall_memory.settings import Settings
from testkit.histories import lines
from tests.evals.trials.support import calls_counted

SHORT = ["trial", "run", "--task", "quirk", "--trials", 1, "--sessions", 2, "--runs", 3]


def table(path, rows=80, classes="ny"):
    draw = random.Random(0)
    cells = [(draw.random(), number % len(classes)) for number in range(rows)]
    path.write_text("x,label\n" + "".join(f"{x + 3 * c:.3f},{classes[c]}\n" for x, c in cells))
    return path


async def scores(dataset, *configs):
    with Trainer() as trainer:
        task = LabTask(dataset, trainer)
        return [(await task.experiment(json.dumps(config)))[1] for config in configs]


async def test_telco_gives_the_known_scores(shared_data):
    (path,) = (shared_data / "telco").glob("*.csv")
    kept, dropped, loose = await scores(
        load_dataset(path),
        {"model": "logreg"},
        {"model": "logreg", "drop_columns": [TELCO_TRAP]},
        {"model": "logreg", "params": {"C": 10}},
    )
    found = [kept.train, kept.test, dropped.train, dropped.test]
    assert found == pytest.approx([0.7543, 0.6047, 0.6031, 0.6070], abs=0.003)
    assert (kept.status, loose.status) == ("ok", "overfit")


async def test_the_quirk_misleads_and_moves_with_the_seed():
    dataset, column = generate_quirk(1)
    kept, dropped = await scores(
        dataset, {"model": "logreg"}, {"model": "logreg", "drop_columns": [column]}
    )
    assert (kept.status, dropped.status) == ("overfit", "ok")
    assert dropped.holdout > kept.holdout + 0.1
    assert len({generate_quirk(seed)[1] for seed in range(10)}) > 3


def test_a_proposal_is_clamped():
    params = {"n_estimators": 10**9, "max_depth": -1, "learning_rate": 0, "C": 3}
    config, changes = clamp_config(
        json.dumps({"model": "gradient_boosting", "params": params}), ["x"]
    )
    assert config.params == {"n_estimators": 300, "max_depth": 1, "learning_rate": 0.01}
    assert len(changes) == 4


async def test_a_time_out_is_a_crashed_run():
    with Trainer(timeout=0.001) as trainer:
        result = await LabTask(generate_quirk(0)[0], trainer).attempt('{"model": "random_forest"}')
    assert (result.status, result.score) == ("crashed", 0)


@pytest.mark.parametrize(
    ("shape", "target", "said"),
    [
        ({}, "churn", "missing"),
        ({"classes": "y"}, None, "one class"),
        ({"rows": 5}, None, "too few"),
    ],
)
def test_a_table_that_cannot_be_learned_says_why(tmp_path, shape, target, said):
    with pytest.raises(InputError, match=said):
        load_dataset(table(tmp_path / "data.csv", **shape), target=target)


def test_on_groq_the_lab_defaults_to_the_smaller_model(monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "unused")
    assert lab_settings(Settings()).model == "groq:openai/gpt-oss-20b"
    assert lab_settings(Settings(model="groq:openai/gpt-oss-120b")).model.endswith("120b")


def test_a_seed_reproduces_a_keyless_trial(oncall, command, service_settings, tmp_path):
    def runs(program, name, seed, *more):
        out = tmp_path / name
        report = program.json(*SHORT, "--arms", "memory", "--out", out, "--seed", seed, *more)
        assert "not a language model" in report["limits"][0]
        return [
            row.model_dump(exclude={"seconds", "memory_seconds"}) for row in TrialFolder(out).rows()
        ]

    first = runs(oncall, "a", 1)  # in another process, whose hashes differ
    assert first == runs(command, "b", 1, "--concurrency", 2) != runs(command, "c", 2)


def test_a_model_proposes_and_a_malformed_reply_is_a_bad_run(oncall, model_server):
    model_server.queue("no", "still no")
    limited = model_server.env() | {"ONCALL_MODEL_REQUESTS_PER_MINUTE": "1000"}
    oncall.run(*SHORT, "--arms", "memory", "--out", "run", env=limited)
    assert calls_counted(oncall) == 13  # twelve runs, one of them asked twice
    first, *rest = lines(oncall.folder / "run" / "results.jsonl")
    assert (first["status"], first["action"], first["raw_reply"]) == ("crashed", None, "still no")
    assert "crashed" not in {row["status"] for row in rest}
    for row in rest:
        remembers = (row["arm"], row["session"]) == ("memory", 2)
        assert ("Recalled notes" in row["prompt"]["text"]) == remembers
        assert row["holdout"] is not None
        assert "hold" not in row["note"] + row["prompt"]["text"]


def test_a_notebook_lasts_from_one_day_to_the_next(command, service_settings, tmp_path):
    data = ["--data", table(tmp_path / "sales.csv")]
    trained = command.json("lab", "train", *data, "--config", '{"model": "logreg"}')
    assert (trained["status"], trained["test"]) == ("ok", 1)
    command("lab", "next", *data, "--runs", 2)
    (latest,) = command.json("lab", "next", *data)
    assert (latest["id"], len(latest["cites"])) == ("run-004", 3)
    assert "Led here by: run-00" in command("lab", "show", "sales").stdout


def test_cross_validation_gives_scikit_learns_own_figures(tmp_path):
    draw = np.random.default_rng(0)
    labels = draw.random(300) < 0.1
    values = (labels + draw.normal(size=300)).round(3)
    path = tmp_path / "rare.csv"
    path.write_text(
        "x,churn\n" + "".join(f"{x},{y}\n" for x, y in zip(values, labels, strict=True))
    )
    found = {}
    for metric, weight in [("recall", None), ("recall", "balanced"), ("roc_auc", None)]:
        dataset = load_dataset(path).scored_by(metric, 5)
        config, _ = clamp_config(
            json.dumps({"model": "logreg", "params": {"class_weight": weight}}), ["x"]
        )
        scores = fit(dataset, config)
        model = make_pipeline(StandardScaler(), LogisticRegression(class_weight=weight))
        folds = StratifiedKFold(5, shuffle=True, random_state=42)
        known = cross_val_score(model, values[:, None], labels, scoring=metric, cv=folds)
        assert (scores.test, scores.spread) == pytest.approx(
            (known.mean(), known.std(ddof=1)), abs=1e-4
        )
        assert read_note(write_note(config, scores, []))[0][:2] == (config, scores.test)
        found[metric, weight] = scores.test
    assert found["recall", "balanced"] > found["recall", None] + 0.3


def test_no_fold_holds_a_row_of_the_hold_out(tmp_path):
    plain = load_dataset(table(tmp_path / "data.csv"), holdout=True)
    folded = plain.scored_by("f1", 4)
    assert sorted(
        [*plain.split.holdout, *(row for fold in folded.folds for row in fold.test)]
    ) == list(range(80))
    assert len({plain.fingerprint, folded.fingerprint, plain.scored_by("recall").fingerprint}) == 3


async def test_the_best_run_reaches_the_sampler_through_a_later_note():
    def note(id, f1, dropped, more=""):
        config, _ = clamp_config(
            json.dumps({"model": "logreg", "drop_columns": [*dropped]}), "abcdef"
        )
        scores = Scores.of("f1", train=f1, test=f1)
        return Document(id=id, text=f"{write_note(config, scores, [])}\n{more}")

    async def propose(*recalled, seed=0):
        return await Sampler("abcdef")(Turn(brief="", history=[], recalled=recalled, seed=seed))

    later = note("2", 0.2, "def", (await propose(note("1", 0.9, "abc"))).note)
    proposal = await propose(later, note("3", 0.3, "de"))
    assert "test F1 0.9000" in proposal.note
    assert proposal.cites[0] == "2"
