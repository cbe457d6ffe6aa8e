"""Two people grade one replay."""

from tests.support.runs import make_run


async def test_each_gets_another_answer_signs_as_themselves_and_overwrites_nobody(ledger_api):
    api = ledger_api
    folder = api.oncall.settings.home / "replays" / "run-1"
    make_run(folder, {"memory": "111", "none": "000"}, grader="human")
    path = "/api/replays/run-1/grading"
    token = await api.send_json("/api/tokens", {"name": "Kim", "role": "responder"})
    kim = {"headers": {"Authorization": f"Bearer {token['token']}"}, "params": {"author": "Boss"}}
    ravi, tab = {"params": {"author": "Ravi"}}, {"params": {"tab": "1"}}

    async def offered(who):
        return (await api.get(path, **who)).json()["item"]["item"]

    async def grade(who, item, judgement):
        sent = {"item": item, "judgement": judgement, "by": "Boss"}
        return (await api.post(path, json=sent, **who)).status_code

    hers, his, third = [await offered(who) for who in (kim, ravi, tab)]
    assert (len({hers, his, third}), await offered(kim)) == (3, hers)
    assert [await grade(kim, hers, "partial"), await grade(kim, hers, "correct")] == [200, 200]
    assert await grade(ravi, hers, "wrong") == 409
    assert await grade(tab, third, "wrong") == await grade(tab, third, "wrong") == 200
    assert await grade({"params": {"tab": "2"}}, third, "correct") == 409
    grades = (await api.read("/api/replays/run-1/grades"))["items"]
    assert [(one["by"], one["judgement"]) for one in grades] == [
        (None, "wrong"),
        ("Kim", "correct"),
    ]
