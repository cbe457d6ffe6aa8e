"""A seeded walk over everything that writes, against a model of what people have said.

Each thing that a person says holds a word of its own. After every step, each such word is in its
record, unless its author's reply refused it, a later reply told its replacer, or the record was
deleted. A replaced word is still in a revision; a deleted one is in no table.
"""

import copy
import io
import json
import random
import re
from dataclasses import dataclass, field

import pytest

from oncall_memory.ops.backup import restore_backup, write_backup
from tests.support.api import POOL
from tests.support.ledger import RESOLVE, everything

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
