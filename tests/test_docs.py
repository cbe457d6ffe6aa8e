"""The manual's examples run, its links lead somewhere, and the reference is complete."""

import json
import os
import re
from pathlib import Path

import pytest
from typer.main import get_command

from oncall_memory.alerts.payloads import read_payload
from oncall_memory.cli import app
from oncall_memory.server import routes
from oncall_memory.settings import Settings
from testkit.server import Oncall

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_EXAMPLE = re.compile(r"^```bash\n(.*?)^```\n(?:\s*```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
_END = "end-of-example"
REFERENCE = (ROOT / "docs" / "reference.md").read_text()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def steady(text):
    """Without line breaks, and without the times and ids that differ from run to run."""
    text = re.sub(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d UTC|inc-[0-9a-f]{8,12}", "?", text)
    return " ".join(text.split())


def first_missing(shown, printed):
    """The first part of what is shown that is not printed, in that order. `…` is anything."""
    rest = steady(printed)
    for part in filter(None, map(str.strip, steady(shown).split("…"))):
        _, found, rest = rest.partition(part)
        if not found:
            return part
    return None


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "bash")], ids=lambda p: p.name)
def test_the_examples_run_and_print_what_is_shown(page, oncall):
    (oncall.folder / "examples").symlink_to(ROOT / "examples")
    steps = _EXAMPLE.findall(page.read_text())
    script = "".join(f"{commands}echo {_END}\n" for commands, _ in steps)
    shell = Oncall(oncall.folder, oncall.env, program="bash")
    path = {"PATH": f"{oncall.program.parent}{os.pathsep}{os.environ['PATH']}"}
    outputs = shell.run("-euo", "pipefail", "-c", script, env=path).stdout.split(_END)
    assert any(map(str.strip, outputs))
    for (_, shown), printed in zip(steps, outputs[:-1], strict=True):
        assert first_missing(shown, printed) is None, printed


def test_an_output_that_has_changed_is_noticed():
    assert first_missing("Cause  A leak\n…\nlow", "Cause A leak\nFix Close it\nlow") is None
    assert first_missing("Cause  A leak\n…\nhigh", "high\nCause A leak\nlow") == "high"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            # As GitHub makes an anchor: no punctuation, and hyphens for spaces.
            words = [re.sub(r"[^\w -]", "", heading.lower()) for heading in headings]
            assert anchor in [heading.replace(" ", "-") for heading in words]


def listed(section):
    """The names in the first column of a section's tables, a list for each row."""
    text = REFERENCE.partition(f"\n## {section}\n")[2].partition("\n## ")[0]
    return [re.findall(r"`(.+?)`", cell) for cell in re.findall(r"(?m)^\| (`.+?) \|", text)]


def test_the_reference_lists_the_settings():
    named = {name.lower() for row in listed("Settings") for name in row}
    assert named == {*Settings.model_fields, "debug"}


def test_the_reference_lists_the_commands():
    def names(group, prefix=""):
        for name in group.list_commands(None):
            command = group.get_command(None, name)
            is_group = hasattr(command, "commands")
            yield from names(command, f"{name} ") if is_group else [prefix + name]

    assert {name for row in listed("Commands") for name in row} == set(names(get_command(app)))


def test_the_reference_lists_the_routes():
    named = set()
    for row in listed("HTTP"):
        named |= {path if path.startswith(("/api", "/metrics")) else row[0] + path for path in row}
    not_in_the_schema = {"/metrics", "/api/webhooks", "/api/webhooks/slack"}
    assert named == {*routes().openapi()["paths"], *not_in_the_schema}


def test_the_datadog_template_is_what_the_webhook_reads():
    template = blocks(ROOT / "docs" / "integrations.md", "json")[0]
    delivery = read_payload("datadog", json.loads(template.replace("$DATE", "1772720527000")))
    assert (delivery.group, delivery.record.title) == ("$ALERT_CYCLE_KEY", "$EVENT_TITLE")
