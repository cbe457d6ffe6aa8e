"""What the browser tests share: a scripted model, steps that a user takes, and audits."""

import re
from pathlib import Path

from playwright.sync_api import expect

ROOT = Path(__file__).resolve().parents[2]
STATIC = ROOT / "src" / "oncall_memory" / "static"
AXE = ROOT / "web" / "node_modules" / "axe-core" / "axe.min.js"

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 375, "height": 667}

GUESS = "The service is overloaded."
RESTART = "Restart the checkout-api pods"


def scripted_diagnosis(request):
    """Repeat the first precedent in the prompt. Without one, guess and advise a restart."""
    memory = request.text.partition("<memory>")[2]

    def first(name, otherwise=None):
        found = re.search(rf"^{name}: (.+)", memory, re.MULTILINE)
        return found[1] if found else otherwise

    fix = first("WORKED", RESTART).partition(" (")[0]
    claim = {
        "likely_root_cause": first("Root cause", GUESS),
        "recommended_fix": fix,
        "runbook": ["Look at the error rate", fix],
        "citations": [first("id")] if memory else [],
        "confidence": "high",
    }
    if category := request.schema["properties"].get("category"):
        claim["category"] = first("Category", category["enum"][0])
    return claim


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def region(scope, name):
    return scope.get_by_role("region", name=name, exact=True)


def field(scope, label):
    return scope.get_by_label(label, exact=True)


def fill(scope, values):
    for label, text in values.items():
        field(scope, label).fill(text)


def go_to(page, section):
    link(page.get_by_role("navigation", name="Sections"), section).click()


def audit(page):
    """No serious axe finding and no sideways scrolling: light on a desktop, dark on a phone."""
    expect(page.get_by_text("Loading…")).to_have_count(0)
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())  # through the debugger, since the policy forbids a script
    for scheme, size in (("dark", PHONE), ("light", DESKTOP)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        violations = page.evaluate(
            "axe.run({resultTypes: ['violations']}).then(results => results.violations)"
        )
        serious = {
            violation["id"]: [node["html"] for node in violation["nodes"]]
            for violation in violations
            if violation["impact"] in ("serious", "critical")
        }
        assert not serious, f"{page.url} in {scheme}"
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], page.url
