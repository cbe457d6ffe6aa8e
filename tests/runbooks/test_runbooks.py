"""Runbooks, from their files to a diagnosis. All are invented."""

import io
import zipfile
from pathlib import Path

import pytest

from oncall_memory.imports.models import ReadOptions
from oncall_memory.records.models import Observation
from oncall_memory.records.names import Services
from oncall_memory.runbooks.reader import read_runbook_files, read_runbook_paths
from oncall_memory.runbooks.search import RunbookIndex
from tests.support.api import POOL

FOLDER = Path(__file__).with_name("runbooks")
POOL_FILE = (FOLDER / "checkout-api" / "pool.md").read_text()
RESTART = "kubectl -n shop rollout restart deploy/checkout-api"


def read(name, data):
    return read_runbook_files([(name, data)], ReadOptions())


def test_steps_are_verbatim_and_a_catalogue_is_split_by_alert():
    reading = read_runbook_paths([FOLDER], ReadOptions())
    assert [Path(notice.file).name for notice in reading.skipped] == ["README.md"]
    assert [runbook.title for runbook in reading.runbooks.values()] == [
        "Database connection pool exhausted",
        "KubePodCrashLooping",
        "NodeFilesystemAlmostOutOfSpace",
        "renew certificate",
        "Restore PostgreSQL from a backup",
    ]
    pool = reading.runbooks["checkout-api-pool"]
    count, gauge, restart = pool.steps
    assert count.removeprefix("Diagnosis\n") in POOL_FILE
    assert gauge in POOL_FILE
    assert restart == f"If nothing else helps\nRestart the pods:\n```sh\n{RESTART}\n```"
    assert pool.about.startswith("Checkouts time out")


@pytest.mark.parametrize(
    "saved",
    [
        POOL_FILE.replace("\n", "\r\n").encode("utf-16"),
        POOL_FILE.replace("\n", "\r").encode("utf-8-sig"),
        POOL_FILE.replace("# ", "#\xa0").encode(),
    ],
    ids=["windows", "old mac", "no-break space"],
)
def test_other_ways_of_saving_read_the_same(saved):
    assert read("pool.md", saved).runbooks == read("pool.md", POOL_FILE.encode()).runbooks


@pytest.mark.parametrize("name", ["a.md", "a.html"])
def test_a_given_encoding_counts(name):
    """One sign is too little for detection."""
    saved = "Purge the queue: 5 €".encode("iso8859_15")
    reading = read_runbook_files([(name, saved)], ReadOptions(encoding="iso8859_15"))
    assert [runbook.steps for runbook in reading.runbooks.values()] == [["Purge the queue: 5 €"]]
    assert read(name, saved).runbooks != reading.runbooks


def test_a_web_pages_commands_are_not_escaped_and_its_secrets_are_masked():
    page = "<h1>Queue</h1><ol><li>Run purge_queue * | tee log</li><li>password=hunter2secret</ol>"
    (runbook,) = read("queue.html", page.encode()).runbooks.values()
    assert runbook.steps[0] == "1. Run purge_queue * | tee log"
    assert "hunter2secret" not in runbook.model_dump_json()


def test_a_zip_is_read_and_a_clash_of_ids_is_refused():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in ("a/docs/disk.md", "b/docs/disk.md", "logo.png"):
            archive.writestr(name, f"1. Clean {name}")
    reading = read("all.zip", packed.getvalue())
    assert list(reading.runbooks) == ["docs-disk"]
    assert "is taken by all.zip/a/docs/disk.md" in reading.problems[0].reason
    assert [notice.file for notice in reading.skipped] == ["all.zip/logo.png"]


@pytest.mark.parametrize(
    ("service", "title", "ids"),
    [
        ("checkout-api", "503s, can't get a DB connection", ["checkout-api-pool"]),
        ("search", "Database connection pool exhausted", []),
        ("search", "See https://wiki.example.com/runbooks/pool.", ["checkout-api-pool"]),
        ("search", "[FIRING:1] KubePodCrashLooping", ["platform-alerts-kubepodcrashlooping"]),
        (None, "disk almost full on node 4", ["platform-alerts-nodefilesystemalmostoutofspace"]),
        ("edge", "x509: certificate has expired", ["platform-renew-certificate"]),
        ("orders", "PostgreSQL queries are slow", []),
        ("checkout-api", "Checkout rejects Irish addresses", []),
        ("gift-cards", "Balances are off by a penny", []),
    ],
)
async def test_which_runbook_fits(service, title, ids):
    runbooks = list(read_runbook_paths([FOLDER], ReadOptions()).runbooks.values())
    found = await RunbookIndex(runbooks, Services()).matching(
        Observation(title=title, service=service)
    )
    assert [runbook.id for runbook in found] == ids


async def test_an_upload_reaches_the_diagnosis_until_it_is_deleted(api):
    async def upload(text):
        sent = await api.post("/api/runbooks", files={"files": ("pool.md", text)})
        return sent.raise_for_status().json()

    assert (await api.analyze())["runbooks"] == []
    (id,) = (await upload(POOL_FILE.replace("-n shop", "-n old")))["created"]
    assert "-n old" in (await api.analyze())["runbooks"][0]["steps"][-1]
    assert (await upload(POOL_FILE))["replaced"] == (await upload(POOL_FILE))["unchanged"] == [id]
    assert (await api.read("/api/incidents"))["total"] == 0

    found = await api.analyze(description=f"{POOL['description']} We restarted it, with no effect.")
    (runbook,) = found["runbooks"]
    assert RESTART in runbook["steps"][-1]
    assert runbook["source_url"] == "https://wiki.example.com/runbooks/pool"
    assert "did not help today" in runbook["warnings"][0]
    assert runbook["title"] in found["recommendation"]["recommended_fix"]

    (await api.delete(f"/api/runbooks/{id}")).raise_for_status()
    assert (await api.analyze())["runbooks"] == await api.read("/api/runbooks") == []
    assert (await api.get(f"/api/runbooks/{id}")).status_code == 404


async def test_uploading_again_with_or_without_a_service_adds_no_second_runbook(ledger_api):
    async def upload(step, service=""):
        text = f"# Pool exhausted\n\n1. {step}\n2. Watch the error rate\n"
        files, form = {"files": ("pool.md", text)}, {"service": service}
        sent = await ledger_api.post("/api/runbooks", files=files, data=form)
        return [name for name, ids in sent.json().items() if ids]

    assert await upload("Restart it") == ["created"]
    assert await upload("Restart it", "checkout") == ["replaced"]
    assert await upload("Restart it") == ["unchanged"]
    assert await upload("Roll it back") == await upload("Scale it", "checkout") == ["replaced"]
    assert await upload("Scale it", "search") == ["created"]
    stored = await ledger_api.oncall.runbooks.all()
    assert [runbook.service for runbook in stored] == ["checkout", "search"]
