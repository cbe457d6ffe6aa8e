"""Which precedents a report finds, by the fitted weights and with no Hindsight."""

import json
from importlib.resources import files

import pytest

from oncall_memory.diagnosis.pipeline import analyze, find_precedents
from oncall_memory.errors import UnavailableError
from oncall_memory.matching import embedding
from oncall_memory.matching.failures.probability import CERTAIN
from oncall_memory.records.models import Incident, Observation
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.text.signature import extract_signature
from tests.diagnosis.reports import NEW_FAILURE, SAME_FAILURE

DISK = {"title": "Invoice runs fail", "service": "invoices"}
NO_SPACE = "OSError: [Errno 28] No space left on device"
FRAME = '  File "/srv/invoicer/{0}.py", line 8, in {0}\n    run(document, target_directory)\n'
CERTIFICATE = {
    "id": "TLS",
    "title": "Calls to the vault fail",
    "logs": "ERROR x509: certificate has expired",
    "root_cause": "The sidecar kept an old certificate",
}


def history_of(*records):
    history = IncidentIndex(None)
    for record in records:
        history.add(Incident(**record))
    return history


async def found(history, **seen):
    return (await find_precedents(Observation(**seen), history)).precedents


def chores(count):
    things = ("report", "export", "banner", "avatar", "calendar", "sitemap", "newsletter")
    faults = ("is misaligned", "has a typo", "loads twice", "shows no totals", "lost its colours")
    return [
        {"id": f"N-{n}", "title": f"The {things[n % 7]} of team{n} {faults[n % 5]}"}
        for n in range(count)
    ]


@pytest.fixture(scope="module")
def sample():
    lines = (files("oncall_memory.demo") / "history.jsonl").read_text().splitlines()
    return history_of(*map(json.loads, lines))


@pytest.mark.parametrize(("service", "title", "numbers"), SAME_FAILURE)
async def test_a_failure_in_other_words_is_found(sample, service, title, numbers):
    best = (await found(sample, service=service, title=title))[0]
    assert (int(best.id[-3:]) in numbers, best.same_failure) == (True, "yes")


@pytest.mark.parametrize(("service", "title"), NEW_FAILURE)
async def test_a_new_failure_of_a_known_service_is_no_match(sample, service, title):
    assert {p.grade for p in await found(sample, service=service, title=title)} == {"low"}


@pytest.mark.parametrize("size", [1, 5, 40, 2_000])
async def test_a_history_of_any_size_tells_a_repeat_from_a_stranger(size):
    history = history_of(CERTIFICATE, *chores(size - 1))
    best = (await found(history, title="vault is unreachable", logs=CERTIFICATE["logs"]))[0]
    assert (best.id, best.same_failure) == ("TLS", "yes")
    assert sum(map(history.vectors.holds, history)) == min(size, 24)
    stranger = await found(history, title="Refunds are short by a penny")
    assert "yes" not in [p.same_failure for p in stranger]
    assert "TLS" not in [p.id for p in stranger if p.same_failure == "maybe"]


async def test_recurring_often_does_not_make_a_failure_less_certain():
    history = history_of(*(CERTIFICATE | {"id": f"TLS-{n}"} for n in range(30)))
    await history.embed_all()
    assert (await found(history, title=CERTIFICATE["title"]))[0].probability >= CERTAIN


async def test_more_evidence_does_not_lose_the_precedent(sample):
    seen = {"service": "search-service", "title": "search is very slow, data nodes CPU pegged"}
    noise = "".join(FRAME.format(f"step_{letter}") for letter in "abcdefghijklmnop")
    noise += "\n".join(f"INFO GET /shoes/{n} served to a visitor from Leeds" for n in range(500))
    story = "Paged during lunch. Marketing is asking for an estimate, and I have told support. " * 3
    alone = (await found(sample, **seen))[0]
    best = (await found(sample, **seen, logs=noise, description=story))[0]
    assert (best.id, best.same_failure) == (alone.id, "yes")


async def test_the_error_counts_before_the_frames_and_the_frames_part_equal_errors():
    history = history_of(
        DISK | {"id": "error", "logs": FRAME.format("upload") + NO_SPACE},
        DISK | {"id": "frames", "logs": FRAME.format("render") + "KeyError: 'vat_rate'"},
    )
    logs = FRAME.format("render") + NO_SPACE
    best = (await found(history, **DISK, logs=logs))[0]
    assert (best.id, best.same_failure) == ("error", "yes")
    history.add(Incident(**DISK, id="twin", logs=logs))
    assert (await found(history, **DISK, logs=logs))[0].id == "twin"


async def test_naming_a_service_changes_nothing_where_records_have_none():
    history = history_of({"id": "P", "title": "Prometheus keeps restarting"}, *chores(9))
    unnamed = await found(history, title="Prometheus is down")
    named = await found(history, title="Prometheus is down", service="prometheus")
    assert [(p.id, p.probability) for p in named] == [(p.id, p.probability) for p in unnamed]
    assert unnamed[0].id == "P"


async def test_the_closest_of_unrelated_records_is_no_lead(sample):
    seen = Observation(title="maths formulas render as raw LaTeX")
    answer = (await analyze(seen, sample, None)).recommendation
    assert (answer.leads, answer.citations) == ([], [])


async def test_a_look_alike_with_another_error_is_only_a_lead():
    history = history_of(DISK | {"id": "A", "logs": NO_SPACE, "fix": "Clean", "outcome": "WORKED"})
    seen = Observation(**DISK, logs=CERTIFICATE["logs"])
    diagnosis = await analyze(seen, history, None)
    assert diagnosis.recommendation.citations == []
    assert "The logs show another error" in diagnosis.precedents[0].reasons


@pytest.mark.parametrize(
    ("text", "identifiers", "denied"),
    [
        ("Not OOMKilled, memory is at 40%", (), ("OOMKilled", "out of memory")),
        ("It isn't a deadlock; we get HTTP 503", ("HTTP 503",), ("deadlock",)),
        ("could not obtain a connection", ("connections exhausted",), ()),
        ("No space left on device", ("disk full",), ()),
        ("We are seeing 400 customers affected, with 500 orders stuck", (), ()),
        ("seeing 400 errors, and HTTP 502 replies", ("HTTP 400", "HTTP 502"), ()),
    ],
)
def test_a_signature_holds_neither_what_is_ruled_out_nor_counts(text, identifiers, denied):
    signature = extract_signature(text)
    assert (signature.identifiers, signature.denied) == (identifiers, denied)


async def test_a_language_that_the_embedder_cannot_read_is_matched_by_its_words():
    history = history_of(
        {"id": "cert", "title": "支付服务证书过期，回调请求失败"},
        {"id": "disk", "title": "支付服务磁盘写满，日志无法写入"},
    )
    best, other = await found(history, title="支付服务磁盘写满")
    assert (best.id, best.same_failure, other.grade) == ("disk", "yes", "low")


async def test_without_the_embedding_model_words_decide_and_the_answer_says_so(monkeypatch):
    def away(text):
        raise UnavailableError("The embedding model is not available.")

    monkeypatch.setattr(embedding, "_embed_one", away)
    history = history_of(CERTIFICATE, *chores(4))
    recall = await find_precedents(Observation(title="vault certificate expired"), history)
    assert (recall.precedents[0].id, recall.precedents[0].same_failure) == ("TLS", "yes")
    assert any("by their words alone" in note for note in recall.notes)
