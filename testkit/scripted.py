"""A scripted model that follows its memory."""

import re

GUESS = "The service is overloaded."
RESTART = "Restart the checkout-api pods"


def scripted_diagnosis(request):
    """Repeat the first precedent in the prompt. Without one, guess and advise a restart."""
    memory = request.text.partition("<memory>")[2]

    def first(name, otherwise=None):
        found = re.search(rf"^{name}: (.+)", memory, re.MULTILINE)
        return found[1] if found else otherwise

    fix = first("WORKED", RESTART).partition(" (")[0]
    title = re.search(r"^Title: (.+)", request.text, re.MULTILINE)
    reading = {"id": first("id"), "agrees": title and title[1], "verdict": "same"}
    claim = {
        "readings": [reading] if memory else [],
        "likely_root_cause": first("Root cause", GUESS),
        "recommended_fix": fix,
        "check": "Look at the error rate",
        "runbook": ["Watch the pool for ten minutes"],
        "citations": [first("id")] if memory else [],
        "confidence": "high",
    }
    if category := request.schema["properties"].get("category"):
        claim["category"] = first("Category", category["enum"][0])
    return claim
