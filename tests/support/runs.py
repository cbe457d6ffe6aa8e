"""Run folders made by hand, with answers whose grades are known."""

from oncall_memory.diagnosis.models import Recommendation
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.rows import CaseRow, Manifest, ResultRow
from oncall_memory.llm.protocol import Failure
from oncall_memory.records.models import Observation

RIGHT, WRONG = "expired_credential", "bad_config"
RIGHT_CAUSE, WRONG_CAUSE = "The certificate expired", "A setting is wrong"


def case(number, **fields):
    usual = {
        "case": f"c{number}",
        "event": f"e{number}",
        "seen": Observation(title=f"Handshakes fail on gateway {number}", service="edge"),
        "root_cause": "A TLS certificate ran out.",
        "category": RIGHT,
    }
    return CaseRow(**usual | fields)


def result(name, arm, code, repeat=0, *, said=None, **fields):
    """`code` is 1 (right), 0 (wrong), F (failed) or A (abstained)."""
    answers = {
        "1": {"likely_root_cause": RIGHT_CAUSE, "category": RIGHT, "confidence": "medium"},
        "0": {"likely_root_cause": WRONG_CAUSE, "category": WRONG, "confidence": "low"},
        "F": {"error": Failure(kind="timeout", message="No reply in time.")},
        "A": {"likely_root_cause": "Unknown."},
    }
    return ResultRow(
        case=name,
        arm=arm,
        repeat=repeat,
        status={"F": "failed", "A": "abstained"}.get(code, "ok"),
        recommendation=Recommendation(**answers[code] | (said or {})),
        **fields,
    )


def make_run(path, codes, *, cases=None, **settings):
    """`codes` gives each arm a code for each case, or `-` for an answer that is not there yet."""
    cases = cases or [case(number) for number in range(len(next(iter(codes.values()))))]
    usual = {
        "run_id": "run-1",
        "source": "history.jsonl",
        "history_digest": "0",
        "incidents": len(cases),
        "split": "time",
        "grader": "label",
        "model": "ollama:small",
        "arms": list(codes),
        "labels": [WRONG, RIGHT],
        "cases": [one.case for one in cases],
    }
    manifest, folder = Manifest(**usual | settings), RunFolder(path)
    folder.create(manifest, cases)
    folder.add_results(
        *(
            result(one.case, arm, code, repeat, memory_size=size)
            for arm, row in codes.items()
            for size, (one, code) in enumerate(zip(cases, row, strict=True))
            for repeat in range(manifest.repeats)
            if code != "-"
        )
    )
    return folder
