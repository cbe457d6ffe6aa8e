"""Which precedents a report finds, by the fitted weights and with no Hindsight."""

import json
from importlib.resources import files

import pytest

from oncall_memory.diagnosis.pipeline import analyze, find_precedents
from oncall_memory.errors import UnavailableError
from oncall_memory.imports.reader import read_paths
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


def write_up(id, title, story, **fields):
    return {"id": id, "title": title, "narrative": story, **fields}


def shown(precedents):
    return [p.id for p in precedents if p.same_failure != "no"]


@pytest.mark.parametrize(
    ("key", "seen"),
    [
        ("QuorumLeaseRenewalStalled", {"title": "QuorumLeaseRenewalStalled"}),
        (
            "refusing to vacuum orphaned shard",
            {
                "title": "Exports and reports are slow to load",
                "logs": "12:00:01 ERROR refusing to vacuum orphaned shard 4411",
            },
        ),
    ],
)
async def test_an_exact_key_finds_the_write_ups_that_hold_it(key, seen):
    story = "Marketing sent a campaign and the shop was busy all evening. " * 40
    history = history_of(
        write_up("A", "Slow evening", f"{story}\nWe saw {key} 17 times."),
        write_up("B", "Office move", f"{story}\nThe pager said: {key}."),
        *chores(60),
    )
    precedents = await found(history, **seen)
    assert {"A", "B"} <= set(shown(precedents)[:3])
    holders = [p for p in precedents if p.shared_keys == [key]]
    assert sorted(p.id for p in holders) == ["A", "B"]
    assert all(key in " ".join(p.reasons) for p in holders)


async def test_a_write_up_that_the_best_match_names_comes_with_it():
    earlier = write_up("PM-7", "Tuesday's trouble", "A sidecar was restarted.")
    later = CERTIFICATE | {"narrative": "This is the second occurrence, see PM-7."}
    precedents = await found(history_of(earlier, later, *chores(80)), title=CERTIFICATE["title"])
    assert [p.id for p in precedents[:2]] == ["TLS", "PM-7"]


async def test_of_two_alike_the_recent_comes_first_even_in_a_small_history():
    old = {"id": "old", "title": "Invoice runs fail every night", "occurred_at": "2024-01-01"}
    new = {"id": "new", "title": "Invoice runs fail at times", "occurred_at": "2026-03-01"}
    history, seen = history_of(old, new), {"title": "Invoice runs fail nightly"}
    assert (await found(history, **seen, occurred_at="2026-03-02"))[0].id == "new"
    history.recency = False
    assert (await found(history, **seen, occurred_at="2026-03-02"))[0].id == "old"


async def test_one_more_like_incident_leaves_the_others_shown(shared_data):
    history = IncidentIndex(None)
    for record in read_paths([shared_data / "postmortems" / "moj"]).incidents:
        history.add(record)
    await history.embed_all()
    logs = (
        'level=info msg="Replaying WAL, this may take a while"\nlevel=info msg="WAL segment loaded"'
    )
    seen = {"title": "prometheus keeps rebooting", "logs": logs}
    before = shown(await found(history, **seen))
    history.add(Incident(id="new", title="Prometheus restarts in a loop", logs=logs))
    assert shown(await found(history, **seen))[:3] == ["new", *before[:2]]


POD = """Name: gallery-{0}
Service Account: default
    State: {1}
QoS Class: Burstable
Tolerations: node.kubernetes.io/unreachable:NoExecute op=Exists for 300s
Liveness: http-get http://:80/ delay=0s timeout=1s period=10s #failure=3
"""
KILLED = "Waiting\n Reason: CrashLoopBackOff\n Last State: Terminated\n Reason: {0}"
NOTICE = "現在、一部のお客様に影響が出ています。担当チームが原因を調査中です。"
FORMS = {
    "a healthy pod": (
        {
            "title": "Thumbnailer keeps restarting",
            "logs": POD.format(1, KILLED.format("OOMKilled")),
        },
        {"title": "Captions are in the wrong language", "logs": POD.format(2, "Running")},
    ),
    "another crash": (
        {
            "title": "Thumbnailer keeps restarting",
            "logs": POD.format(1, KILLED.format("OOMKilled")),
        },
        {"title": "The upload page is down", "logs": POD.format(2, KILLED.format("Error"))},
    ),
    "Japanese": (
        {"title": "決済サービスでタイムアウトが発生しています", "description": NOTICE},
        {"title": "決済サービスで二重請求が発生しています", "description": NOTICE},
    ),
}


@pytest.mark.parametrize("form", FORMS)
async def test_text_that_every_report_of_its_sort_holds_is_no_evidence(form):
    then, now = FORMS[form]
    history = history_of(then | {"id": "A", "service": "gallery"})
    assert (await found(history, **now, service="gallery"))[0].same_failure != "yes"
    assert (await found(history, **then, service="gallery"))[0].grade == "direct_match"


@pytest.mark.parametrize(
    ("service", "grade"),
    [(None, "direct_match"), ("vault", "direct_match"), ("vault-v2", "analogy"), ("x", "analogy")],
)
async def test_an_unknown_service_is_not_another_service(service, grade):
    history = history_of(CERTIFICATE, *chores(4))
    seen = {"title": CERTIFICATE["title"], "logs": CERTIFICATE["logs"], "service": service}
    assert (await found(history, **seen))[0].grade == grade


async def test_the_ledger_is_searched_by_meaning_without_hindsight():
    history = history_of({"id": "A", "title": "Shoppers cannot authenticate"}, *chores(150))
    await history.embed_all()
    assert (await found(history, title="login is broken"))[0].id == "A"
