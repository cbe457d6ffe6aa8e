"""The manual's examples run, its links lead somewhere, and it names every setting."""

import json
import os
import re
from pathlib import Path

import pytest

from oncall_memory.integrations.alerts import read_payload
from oncall_memory.settings import Settings
from tests.support.server import PROGRAM, Oncall

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "bash")], ids=lambda p: p.name)
def test_the_examples_run(page, oncall):
    shell = Oncall(oncall.folder, oncall.env, program="bash")
    path = {"PATH": f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"}
    assert shell.run("-euo", "pipefail", "-c", "".join(blocks(page, "bash")), env=path).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_setting_is_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in reference] == []


def test_the_datadog_template_is_what_the_webhook_reads():
    template = blocks(ROOT / "docs" / "importing.md", "json")[0]
    delivery = read_payload("datadog", json.loads(template.replace("$DATE", "1772720527000")))
    assert (delivery.group, delivery.record.title) == ("$ALERT_CYCLE_KEY", "$EVENT_TITLE")
