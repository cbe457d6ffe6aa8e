"""A seeded walk over everything that writes, against a model of what people have said.

Each thing that a person says holds a word of its own. After every step, each such word is in its
record, unless its author's reply refused it, a later reply told its replacer, or the record was
deleted. A replaced word is still in a revision; a deleted one is in no table.

A second walk works open incidents, and ends with each word in its closed record exactly once.
"""

import copy
import io
import json
import random
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

import pytest

from oncall_memory.ops.backup import restore_backup, write_backup
from testkit.alerts import ALERTMANAGER, alert, group
from tests.support.api import POOL
from tests.support.ledger import RESOLVE, everything, record_of

IDS = ("a", "b", "c")
WORD = re.compile(r"said\d+x")
STEPS = 60


def words_in(value):
    return set(WORD.findall(json.dumps(value)))


@dataclass
class Said:
    current: dict = field(default_factory=dict)  # by record id
    replaced: dict = field(default_factory=dict)
    deleted: set = field(default_factory=set)
    feedback: set = field(default_factory=set)  # of (author, record id)
    links: set = field(default_factory=set)


class Team:
    """Each method whose name starts with `do_` is a step."""

    def __init__(self, api, seed, folder):
        self.api, self.draw, self.folder = api, random.Random(seed), folder
        self.said, self.count = Said(), 0
        self.tabs = []  # records as someone read them, some time ago
        self.backup = None

    def word(self):
        self.count += 1
        return f"said{self.count}x"

    def text(self):
        """Sometimes long, since a long value's revisions hold only the part that changed."""
        return f"It was {self.word()} again" + "\nand so on" * self.draw.choice([0, 0, 300])

    def some_id(self):
        return self.draw.choice(sorted({*IDS, *self.said.current}))

    async def detail(self, id):
        reply = await self.api.get(f"/api/incidents/{id}")
        return reply.json() if reply.is_success else None

    def note(self, id, added, replaced=frozenset()):
        replaced = (replaced - added) & self.said.current.get(id, set())
        self.said.current[id] = (self.said.current.get(id, set()) | added) - replaced
        self.said.replaced.setdefault(id, set()).update(replaced)

    async def upload(self, text):
        files = {"files": ("history.jsonl", text)}
        return (await self.api.post("/api/import", files=files)).raise_for_status().json()

    async def do_import(self):
        """A ticket system's rows, which hold nothing that a person said here."""
        row = POOL | {
            "id": self.some_id(),
            "status": self.draw.choice(["open", "resolved"]),
            "root_cause": f"Cause {self.draw.randrange(9)} of the ticket",
            "fix": "The ticket's fix",
            "category": "ticket",
        }
        await self.upload(json.dumps(row))
        if await self.detail(row["id"]):
            self.note(row["id"], set())

    async def do_resolve(self):
        if self.draw.random() < 0.5:
            body = POOL | {"id": self.some_id(), "root_cause": self.text(), "fix": self.text()}
        else:  # the same words every time
            body = POOL | {"category": self.word(), "contributing_factors": [self.word()]}
        preview = await self.api.post(RESOLVE, json=body, params={"dry_run": True})
        before = await self.detail(preview.json()["id"]) if preview.is_success else None
        reply = await self.api.post(RESOLVE, json=body)
        assert reply.status_code == preview.status_code in (200, 409)
        if reply.is_success:
            assert reply.json() == preview.json()
            told = " ".join(reply.json()["warnings"])
            named = [
                n
                for n in ("root_cause", "category")
                if f"replaces its {n.replace('_', ' ')}" in told
            ]
            if "category stays" in told:
                del body["category"]
            self.note(
                reply.json()["id"], words_in(body), words_in([before["incident"][n] for n in named])
            )

    async def do_open_a_tab(self):
        if detail := await self.detail(self.some_id()):
            self.tabs.append(detail)

    async def do_edit(self):
        """As a form does: whole fields, from what it read."""
        if not self.tabs or self.draw.random() < 0.4:
            await self.do_open_a_tab()
        if not self.tabs:
            return
        tab = self.tabs.pop(self.draw.randrange(len(self.tabs)))
        record = tab["incident"]
        body = self.draw.choice(
            [
                {"remedies": [*record["remedies"], {"action": self.text()}]},
                {"narrative": f"{record['narrative'] or ''}\n{self.text()}"},
                {"root_cause": self.text()},
                {"category": self.word(), "duplicate_of": self.some_id()},
            ]
        )
        reply = await self.api.patch(
            f"/api/incidents/{record['id']}",
            json=body,
            params={"expected_revision": tab["revision"]},
        )
        assert reply.status_code in (200, 404, 409)
        if reply.is_success:
            self.note(record["id"], words_in(body), words_in([record[name] for name in body]))

    async def do_retire_or_restore(self):
        await self.api.post(
            f"/api/incidents/{self.some_id()}/{self.draw.choice(['retire', 'restore'])}"
        )

    async def do_diagnose(self):
        self.said.links.add((await self.api.analyze(title="Checkout is out of connections"))["id"])

    async def do_give_feedback(self):
        author, id = f"person {self.count}", self.some_id()
        self.count += 1
        seen = self.draw.choice([POOL, POOL | {"title": f"Report {self.count}"}])
        body = {"seen": seen, "relevant": {id: True}}
        if (await self.api.post("/api/marks", json=body, params={"author": author})).is_success:
            key = seen["title"], id  # a later verdict on a report replaces the earlier
            self.said.feedback = {f for f in self.said.feedback if f[:2] != key} | {(*key, author)}

    async def do_delete(self):
        id, said = self.some_id(), self.said
        if (await self.api.delete(f"/api/incidents/{id}")).is_success:
            said.deleted |= said.current.pop(id) | said.replaced.pop(id)
            said.feedback = {given for given in said.feedback if given[1] != id}
            self.tabs = [tab for tab in self.tabs if tab["incident"]["id"] != id]

    async def do_export_and_import(self):
        """Into the same ledger it changes nothing; into an empty one it brings all back."""
        if exported := (await self.api.get("/api/export")).text:
            if self.draw.random() < 0.5:
                await restore_backup(self.api.oncall.database, self.folder / "empty", replace=True)
                self.said.links = set()
            await self.upload(exported)
            assert (await self.api.get("/api/export")).text == exported

    async def do_back_up_or_restore(self):
        if self.backup is None:
            await write_backup(self.api.oncall.database, file := io.BytesIO())
            self.backup = file.getvalue(), copy.deepcopy(self.said)
        else:
            (archive, self.said), self.backup, self.tabs = self.backup, None, []
            (path := self.folder / "ledger.zip").write_bytes(archive)
            await restore_backup(self.api.oncall.database, path, replace=True)

    async def check(self):
        said, tables = self.said, await everything(self.api)
        assert {row["id"]: words_in(row["record"]) for row in tables["incidents"]} == said.current
        assert not said.deleted & words_in(tables)
        given = {(row["incident_id"], row["author"]) for row in tables["marks"]}
        assert given == {(id, author) for _, id, author in said.feedback}
        assert {row["id"] for row in tables["diagnoses"]} == said.links

    async def check_revisions(self):
        for id, words in self.said.replaced.items():
            numbers = range(1, (await self.detail(id))["revision"] + 1)
            past = [await self.api.read(f"/api/incidents/{id}/revisions/{n}") for n in numbers]
            assert words <= words_in(past)


@pytest.mark.parametrize("seed", range(2))
async def test_no_persons_words_vanish_without_a_message(ledger_api, seed, tmp_path):
    with (tmp_path / "empty").open("wb") as file:
        await write_backup(ledger_api.oncall.database, file)
    team = Team(ledger_api, seed, tmp_path)
    steps = [name for name in vars(Team) if name.startswith("do_")]
    steps += ["do_resolve", "do_edit", "do_import"] * 2
    for step in team.draw.choices(steps, k=STEPS):
        print(step)  # pytest shows the walk when it fails
        await getattr(team, step)()
        await team.check()
    await team.check_revisions()
    assert any(team.said.current.values())


class Responders:
    """People who work open incidents, on a network that loses replies.

    `held` has, by incident, the words that the server acknowledged. Each `do_` method is a step.
    """

    def __init__(self, api, seed, folder):
        self.api, self.draw, self.folder = api, random.Random(seed), folder
        self.held, self.status, self.merged_into = {}, {}, {}
        self.sent, self.taken = [], Counter()
        self.numbers = count(1)

    def word(self):
        return f"said{next(self.numbers)}x"

    def some(self, *statuses):
        ids = sorted(id for id, status in self.status.items() if status in statuses)
        return self.draw.choice(ids) if ids else None

    def going_on(self, id):
        return self.going_on(self.merged_into[id]) if id in self.merged_into else id

    async def send(self, path, body):
        request = {
            "url": path,
            "json": body,
            "headers": {"Idempotency-Key": str(next(self.numbers))},
        }
        self.sent.append(request)
        return await self.api.send_json(path, body, headers=request["headers"])

    def opened(self, id, said=()):
        self.held[id], self.status[id] = words_in(said), "open"

    async def do_open(self):
        seen = POOL | {"symptoms": [self.word()]}
        self.opened((await self.send("/api/incidents", seen))["id"], seen)
        return True

    async def do_split_alerts(self):
        name = f"Rule{next(self.numbers)}"
        alerts = [alert(instance, name=name) for instance in "ab"]
        for one in alerts:
            one["labels"]["service"] = name
        id = (await self.api.send_json(ALERTMANAGER, group(*alerts)))["id"]
        self.opened(id)
        await self.do_update(id)
        key = (await self.api.read(f"/api/incidents/{id}"))["episode"]["alerts"][0]["key"]
        self.opened((await self.send(f"/api/incidents/{id}/split", {"alerts": [key]}))["id"])
        return True

    async def do_update(self, id=None):
        if id := id or self.some("open", "resolved", "merged"):
            parts = {
                "text": f"We saw {self.word()}",
                "logs": f"ERROR {self.word()}",
                "remedies": [{"action": self.word(), "outcome": "FAILED"}],
            }
            body = dict(self.draw.sample(sorted(parts.items()), self.draw.randint(1, 3)))
            await self.send(f"/api/incidents/{id}/updates", body)
            self.held[self.going_on(id)] |= words_in(body)
        return id

    async def do_correct(self):
        if id := self.some("open"):
            record = await record_of(self.api, id)
            body = {n: f"{record[n] or ''}\n{self.word()}" for n in ("root_cause", "narrative")}
            body["tags"] = [*record["tags"], self.word()]
            (await self.api.patch(f"/api/incidents/{id}", json=body)).raise_for_status()
            self.held[id] |= words_in(body)
        return id

    async def do_retry(self):
        for request in self.draw.sample(self.sent, min(3, len(self.sent))):
            before = await everything(self.api)
            (await self.api.post(**request)).raise_for_status()
            after = await everything(self.api)
            assert words_counted(after["incidents"], "logs") == words_counted(
                before["incidents"], "logs"
            )
            assert len(after["incidents"]) == len(before["incidents"])
            assert words_counted(after["timeline"], "text") == words_counted(
                before["timeline"], "text"
            )
        return self.sent

    async def do_merge(self):
        source, target = self.some("open"), self.some("open")
        return source != target and await self.merge(source, target)

    async def merge(self, source, target):
        await self.send(f"/api/incidents/{source}/merge", {"into": target})
        self.held[target] |= self.held[source]
        self.status[source], self.merged_into[source] = "merged", target
        return True

    async def do_restore_and_merge_again(self):
        if id := self.some("merged"):
            await self.send(f"/api/incidents/{id}/restore", None)
            self.status[id], target = "open", self.merged_into.pop(id)
            await self.do_update(id)
            if self.status[target] == "open":
                await self.merge(id, target)
        return id

    async def do_close(self, id=None):
        """From a form that was opened before a colleague's update."""
        if id := id or self.some("open"):
            form = (await self.api.read(f"/api/incidents/{id}/timeline"))["resolution"]
            await self.do_update(id)
            body = {"id": id, "remedies": [{"action": self.word(), "outcome": "WORKED"}]}
            await self.send(
                RESOLVE, body | self.draw.choice([{}, {"narrative": form["narrative"]}])
            )
            self.held[id] |= words_in(body)
            self.status[id] = "resolved"
        return id

    async def do_decide(self):
        """A decision's own words are not counted: all are undone, and must then be gone."""
        if id := self.some("resolved"):
            write_up = (await record_of(self.api, id))["narrative"] or ""
            quote = self.draw.choice(write_up.split("\n") or [""])
            kind = self.draw.choice(["cause", "fix", "failed"])
            choices = [
                ("/api/labels", {"id": id, "category": self.word(), "first_occurrence": True}),
                ("/api/marks", {"seen": POOL, "relevant": {id: self.draw.random() < 0.5}}),
                ("/api/recurring/split", {"ids": [id]}),
                *[(f"/api/incidents/{id}/review", {"accepted": [{"kind": kind, "quote": quote}]})]
                * 2,
            ]
            for path, body in self.draw.sample(choices, 3):
                assert (await self.api.post(path, json=body)).status_code in (200, 204, 422)
        return id

    async def do_undo(self, most=1):
        rows = (await everything(self.api))["decisions"]
        ids = [row["id"] for row in sorted(rows, key=lambda row: row["at"]) if not row["undone_at"]]
        for id in self.draw.sample(ids, min(most, len(ids))):
            await self.send(f"/api/decisions/{id}/undo", None)
        return ids

    async def move_house(self):
        exported = (await self.api.get("/api/export")).text
        await restore_backup(self.api.oncall.database, self.folder / "empty", replace=True)
        await self.api.post("/api/import", files={"files": ("all.jsonl", exported)})
        assert (await self.api.get("/api/export")).text == exported


def words_counted(rows, *names):
    return Counter(WORD.findall(json.dumps([row[name] for row in rows for name in names])))


@pytest.mark.parametrize("seed", range(2))
async def test_every_acknowledged_word_is_in_the_closed_record_once(ledger_api, seed, tmp_path):
    with (tmp_path / "empty").open("wb") as file:
        await write_backup(ledger_api.oncall.database, file)
    team = Responders(ledger_api, seed, tmp_path)
    steps = [name for name in vars(Responders) if name.startswith("do_")]
    for _ in range(4):
        for step in team.draw.sample([*steps, "do_update", "do_merge"], len(steps) + 2):
            print(step)
            team.taken[step] += bool(await getattr(team, step)())
    assert all(team.taken[step] for step in steps), team.taken
    await team.move_house()
    while await team.do_close():
        pass
    await team.do_undo(most=1000)
    tables = await everything(ledger_api)
    closed = [row for row in tables["incidents"] if row["status"] == "resolved"]
    assert {row["id"]: words_counted([row], "record", "logs") for row in closed} == {
        id: Counter(words) for id, words in team.held.items() if team.status[id] == "resolved"
    }
    assert (tables["marks"], [row for row in closed if row["record"]["rulings"]]) == ([], [])
