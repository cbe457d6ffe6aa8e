"""Real postmortems and status reports, imported as a user would."""

import json


def test_dfds_503s_lead_and_each_says_what_happened(command, service_settings, shared_data):
    command("import", shared_data / "postmortems" / "dfds", "--service", "kubernetes")
    title = "every service in the cluster is answering 503"
    found = command.json("compare", "--title", title, "--service", "kubernetes")
    told = {p["id"]: " ".join(p["excerpts"]) for p in found["precedents"][:3]}
    assert "VPC CNI" in told["PM2021-005"]
    assert "second occurence" in told["PM2021-006"]
    assert "another root cause" in told["PM2021-007"]
    assert found["with_memory"]["confidence"] != "high"


def test_moj_shows_what_fixed_prometheus_before(command, service_settings, shared_data):
    command("import", shared_data / "postmortems" / "moj")
    usual = command("diagnose", "--title", "Prometheus is down", env={"COLUMNS": "100"}).stdout
    assert len(usual.splitlines()) <= 40
    assert "increasing the container resource limit" in " ".join(usual.split())
    shown = command("diagnose", "--full", "--title", "Prometheus is down").stdout
    assert "Increased the memory limit for Prometheus container" in shown
    assert "Increased the readiness probe timeout" in shown


async def test_degraded_performance_is_no_direct_match_for_anything(ledger_api, shared_data):
    (path,) = (shared_data / "github-status").glob("*.jsonl")
    await ledger_api.post("/api/import", files={"files": (path.name, path.read_bytes())})
    services = {json.loads(line).get("service") for line in path.read_text().splitlines()}
    for service in services:
        for title in ("degraded performance", f"{service} is experiencing degraded performance"):
            found = await ledger_api.precedents({"title": title, "service": service})
            assert "direct_match" not in [p["grade"] for p in found], (title, service)
