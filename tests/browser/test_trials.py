"""A trial that did not end well still shows what happened."""

import pytest
from playwright.sync_api import expect

from testkit.server import wait_until
from tests.browser.support import audit, link, region

STUCK = """
import pathlib, time
from oncall_memory import Proposal, Result, Trial

class Task:
    brief = "Go."
    def __init__(self, seed): pass
    def attempt(self, action): return Result(score=0.5, note="Go. It went.")

def agent(turn):
    if turn.recalled and turn.history:
        pathlib.Path("stuck").touch()
        time.sleep(600)
    if turn.recalled and turn.seed % 3:
        raise RuntimeError("429 <b>Too Many Requests</b>")
    return Proposal(action="go", input_tokens=1000)

trial = Trial(task=Task, agent=agent)
"""


@pytest.fixture(scope="module")
def server(serve):
    with serve() as server:
        yield server


def test_an_interrupted_trial_is_listed_with_its_failures(page, server):
    folder = server.oncall.folder
    (folder / "stuck.py").write_text(STUCK)
    memories = ["--memory", "keyword", "--memory", "other=keyword"]
    process = server.oncall.start(
        "trial", "run", "--task", "stuck:trial", "--out", "out", *memories
    )
    try:
        wait_until((folder / "stuck").exists, "the agent hangs")
        process.terminate()
        assert process.wait(120) == 130
    finally:
        process.kill()
    page.goto("/evidence/trials")
    expect(page.get_by_role("article")).to_contain_text("Interrupted")
    link(page, "Trial of stuck:trial").click()
    expect(page.get_by_text("Run the same command to resume")).to_be_visible()
    expect(region(page, "Verdict")).to_contain_text("429 <b>Too Many Requests</b>")
    expect(region(page, "Arm against arm")).to_contain_text("memory:keyword against memory:other")
    expect(region(page, "What the headings mean")).to_contain_text("Headroom")
    audit(page)
