"""Alert jobs on the job engine."""

import asyncio
import zipfile
from contextlib import aclosing
from pathlib import Path

import pytest

from oncall_memory.db.database import Database
from oncall_memory.jobs.consumers import Consumer, RetryLater, consuming
from oncall_memory.jobs.queues import JobQueue
from oncall_memory.ops.backup import restore_backup
from testkit.alerts import ALERTMANAGER, alert, group
from testkit.server import eventually

BACKUP = Path(__file__).parents[1] / "formats" / "0.1" / "ledger.zip"


async def test_an_alert_that_was_pending_in_a_backup_of_0_1_is_answered(api, tmp_path):
    with zipfile.ZipFile(BACKUP) as old, zipfile.ZipFile(tmp_path / "b.zip", "w") as new:
        id, key, *_ = old.read("episodes.copy").decode().split("\t")
        due = [id, key, "t", r"\N", "2026-03-05 14:00:00+00", "0", r"\N", r"\N", "f", r"\N", "f"]
        for name in old.namelist():
            new.writestr(name, "\t".join(due) + "\n" if name == "episodes.copy" else old.read(name))
    await restore_backup(api.oncall.database, tmp_path / "b.zip", replace=False)

    async def diagnosed():
        return (await api.read(f"/api/incidents/{id}"))["episode"]["diagnosis_id"]

    saved = await api.read(f"/api/diagnoses/{await eventually(diagnosed, 'it is diagnosed')}")
    assert saved["recommendation"]["citations"] == ["INC-1"]
    # Its repeat is known, and gives the stored alert what new ones are grouped by.
    for sent in (group(), group(alert("b"))):
        assert (await api.send_json(ALERTMANAGER, sent))["incidents"] == [id]


async def test_a_job_is_its_transactions_and_its_schemas_and_is_retried(database_url):
    handled = []

    async def handle(job):
        handled.append((job.key, job.failures))
        if len(handled) == 1:
            raise RetryLater(0.01)
        if len(handled) == 2:
            raise OSError("once")

    async with (
        aclosing(Database(database_url)) as team,
        aclosing(Database(database_url, schema="demo")) as demo,
    ):
        await demo.migrate()
        ours, theirs = JobQueue(team, "chores"), JobQueue(demo, "chores")
        await ours.prepare()
        await theirs.prepare()
        async with demo.transaction() as connection:
            await theirs.add(connection, "of the demo")
        with pytest.raises(ZeroDivisionError):
            async with team.transaction() as connection:
                await ours.add(connection, "rolled back")
                raise ZeroDivisionError
        async with team.transaction() as connection:
            await ours.add(connection, "kept", id="event-1")
            await ours.add(connection, "repeated", id="event-1")

        async def idle():
            return not await ours.unfinished()

        async with consuming(database_url, Consumer(ours, handle)):
            await eventually(idle, "the queue is empty")
        assert handled == [("kept", 0), ("kept", 0), ("kept", 1)]
        assert await theirs.unfinished() == {"of the demo"}


async def test_a_job_that_a_stopped_process_left_is_taken_over(database_url):
    started = []

    async def handle(job):
        started.append(job.key)
        if len(started) == 1:
            await asyncio.Event().wait()

    async with aclosing(Database(database_url)) as database:
        queue = JobQueue(database, "chores")
        await queue.prepare()
        async with database.transaction() as connection:
            await queue.add(connection, "long")
        for count in (1, 2):
            async with consuming(database_url, Consumer(queue, handle)):
                await eventually(lambda count=count: len(started) == count, "it is taken")
