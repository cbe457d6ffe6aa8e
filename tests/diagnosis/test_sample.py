"""The fictional sample: its presets show what they say, and grading holds on paraphrases."""

from oncall_memory.diagnosis.cli import compare
from oncall_memory.records.models import Observation
from tests.diagnosis import reports
from tests.support.api import open_api


async def test_the_sample_history(service_settings):
    async with open_api(demo=True) as api:
        assert (await api.oncall.indexing.catch_up()).pending == 0
        presets = {
            p["name"]: await api.analyze(p["incident"]) for p in await api.read("/api/presets")
        }

        async def graded(service, title, *grades):
            found = await api.oncall.diagnoses.precedents(Observation(title=title, service=service))
            return [int(p.id[-3:]) for p in found.precedents if p.grade in grades]

        missed = [
            t
            for s, t, same in reports.SAME_FAILURE
            if not same & {*(await graded(s, t, "direct_match", "analogy"))[:1]}
        ]
        false = [
            title
            for service, title in reports.NEW_FAILURE
            if await graded(service, title, "direct_match")
        ]
    assert missed == []
    assert false in ([], ["Stock levels go negative after returns"])  # a known false match

    answers = {name: found["recommendation"] for name, found in presets.items()}
    assert answers["recurrence"]["confidence"] == "high"
    assert answers["recurrence"]["avoid"]
    assert presets["analogy"]["precedents"][0]["grade"] == "analogy"
    assert answers["look-alike"]["confidence"] != "high"
    assert answers["cold-start"]["citations"] == []

    async with open_api() as api:
        assert (await api.read("/api/incidents"))["total"] == 0
        assert await api.read("/api/presets") == []


async def test_the_recordings_are_marked_and_never_answer_a_question(service_settings, capsys):
    async with open_api(demo=True) as api:
        for preset in await api.read("/api/presets"):
            shown = await api.read(f"/api/diagnoses/{preset['recording']}")
            assert (shown["recorded"], shown["seen"]["title"]) == (
                True,
                preset["incident"]["title"],
            )
            assert "<memory>" in shown["with_memory_exchange"]["prompt"]["text"]
            assert shown["without_memory"]["answered_by"] == "model"
        live = await api.send_json("/api/incidents/compare", preset["incident"])
        assert (live["recorded"], live["with_memory_exchange"]) == (False, None)

        (replay,) = (await api.read("/api/replays"))["items"]
        assert (replay["overview"]["standing"], replay["cases"]) == ("verdict", 30)
        assert "(recorded" in replay["overview"]["headline"]
        assert (await api.post("/api/replays/recorded/resume")).status_code == 409

    async with open_api() as api:
        assert (await api.get(f"/api/diagnoses/{preset['recording']}")).status_code == 404
        assert (await api.read("/api/replays"))["items"] == []
    compare(recorded="recurrence")
    assert capsys.readouterr().out.startswith("Recorded, not live")
