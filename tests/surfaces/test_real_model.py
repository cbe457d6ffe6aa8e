"""A real model, through the real gateway. It is too small to be right, so only form is checked."""

import json

SEEN = {"title": "Checkout times out waiting for a database connection", "service": "checkout"}
PAST = {**SEEN, "id": "INC-1", "root_cause": "The pool was too small", "fix": "Enlarge the pool"}


def test_ollama_gives_a_valid_answer(oncall, ollama):
    oncall.run("resolve", "-", input=json.dumps(PAST))
    model = {
        "ONCALL_MODEL": ollama.model,
        "ONCALL_MODEL_BASE_URL": ollama.base_url,
        "ONCALL_MODEL_TIMEOUT": "400",
    }
    diagnosis = oncall.json("diagnose", "-", input=json.dumps(SEEN), env=model)

    answer, exchange = diagnosis["recommendation"], diagnosis["exchange"]
    assert answer["error"] is None, exchange["raw_reply"]
    assert answer["answered_by"] == "model"
    assert answer["likely_root_cause"].strip()
    assert set(answer["citations"]) <= {"INC-1"}
    assert PAST["root_cause"] in exchange["memory_block"]
    assert exchange["usage"]["output_tokens"] > 0
