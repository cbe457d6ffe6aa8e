"""What each release stored still opens. Add a folder for a new format; never change an old one.

The replay's answers in these folders come from a scripted model.
"""

import json
import shutil
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from oncall_memory.access.service import metadata
from oncall_memory.db.schema import whole_schema
from oncall_memory.evals.lab.notebook import Notebook
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.report.status import read_status
from oncall_memory.ops.backup import restore_backup
from testkit.histories import lines
from testkit.server import Oncall
from tests.support.api import POOL

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/ledger.zip"))
WORDING = (
    "reason",
    "limits",
    "headline",
    "summary",
    "warnings",
    "next_steps",
    "format_version",
    "description",
)
# Fields of a report that CHANGELOG.md lists as renamed or removed.
CHANGED = {"replay": ("repeats", "repetitions"), "trial": ("secondary",)}
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def holds(now, then):
    """Everything of `then` is still there. Fields may have been added, and wording changed."""
    if isinstance(then, dict):
        stored = {name: part for name, part in then.items() if name not in WORDING}
        return all(name in now and holds(now[name], part) for name, part in stored.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


@each_release
async def test_a_ledger_opens_whole(api, release):
    assert await restore_backup(api.oncall.database, release / "ledger.zip", replace=False) == 3
    exported = [json.loads(line) for line in (await api.get("/api/export")).text.splitlines()]
    assert holds(exported, lines(release / "export.jsonl"))
    assert "Marked relevant" in " ".join((await api.precedents(POOL))[0]["reasons"])
    (alerted,) = (await api.read("/api/incidents", status="open"))["items"]
    link = (await api.read(f"/api/incidents/{alerted['id']}"))["episode"]["diagnosis_id"]
    assert (await api.read(f"/api/diagnoses/{link}"))["recommendation"]["citations"] == ["INC-1"]


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
async def test_timelines_changes_and_runbooks_open_too(api, release):
    await restore_backup(api.oncall.database, release / "ledger.zip", replace=False)
    (alerted,) = (await api.read("/api/incidents", status="open"))["items"]
    handover = (await api.get(f"/api/incidents/{alerted['id']}/handover")).text
    assert "Only customers with a voucher are affected." in handover
    diagnosis = await api.analyze(occurred_at=alerted["occurred_at"])
    assert [change["summary"] for change in diagnosis["changes"]] == ["Deploy 4.2"]
    assert [runbook["title"] for runbook in diagnosis["runbooks"]] == ["Connection pool exhausted"]


async def test_connectors_duplicates_and_ruled_out_causes_of_0_3_open_too(ledger_api):
    backup = Path(__file__).parent / "0.3" / "connected.zip"
    assert await restore_backup(ledger_api.oncall.database, backup, replace=False) == 8
    (connector,) = await ledger_api.oncall.connectors.all()
    assert connector.config.name == "postmortems"
    (pair,) = (await ledger_api.read("/api/duplicates"))["items"]
    assert (pair["earlier"]["title"], pair["record"]["title"]) == ("Search is stale", "Old results")
    handover = (await ledger_api.get("/api/incidents/alertmanager:4d15de2fa5d0/handover")).text
    assert "ruled out\n\n- The voucher check leaks a database connection." in handover


@each_release
@pytest.mark.parametrize(("command", "kind"), [("eval", "replay"), ("trial", "trial")])
def test_a_run_folder_gives_the_same_figures(release, command, kind, tmp_path):
    folder = shutil.copytree(release / kind, tmp_path / kind)
    then = json.loads((folder / "report.json").read_text())
    kept = {name: part for name, part in then.items() if name not in CHANGED[kind]}
    assert holds(Oncall(tmp_path).json(command, "report", folder), kept)


@each_release
def test_an_old_replay_is_listed_with_what_each_answer_was_given(release, tmp_path):
    folder = RunFolder(shutil.copytree(release / "replay", tmp_path / "replay"))
    assert read_status(folder).overview.repeats == 1
    answer = folder.load().results["INC-3", "memory", 0]
    assert answer.given[0] == answer.named[0] == "INC-0"


def test_a_notebook_of_0_1_has_its_scores(tmp_path):
    scores = {"train_f1": 0.7, "test_f1": 0.6, "status": "ok", "holdout_f1": None, "error": None}
    entry = {"format_version": 1, "id": "run-001", "data": "a", "config": None, "note": "-"}
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "churn.jsonl").write_text(json.dumps(entry | {"scores": scores}))
    (read,) = Notebook(tmp_path, "churn").entries()
    assert (read.scores.metric, read.scores.train, read.scores.test) == ("f1", 0.7, 0.6)


async def test_the_migrations_make_the_tables_that_the_code_expects(api):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": "ledger_version"})
        return compare_metadata(context, [whole_schema(), metadata])

    async with api.oncall.database.reading() as connection:
        assert await connection.run_sync(differences) == []
