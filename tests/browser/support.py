"""What the browser tests share: steps that a user takes and audits."""

from pathlib import Path

from playwright.sync_api import expect

ROOT = Path(__file__).resolve().parents[2]
STATIC = ROOT / "src" / "oncall_memory" / "static"
AXE = ROOT / "web" / "node_modules" / "axe-core" / "axe.min.js"

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 375, "height": 667}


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
