"""Write and read the two reports of a run folder."""

from oncall_memory.evaluation.replay.folder import RunFolder
from oncall_memory.evaluation.replay.graders import grade_by_rule, require_gradable
from oncall_memory.evaluation.replay.page import render_page
from oncall_memory.evaluation.replay.report import ReplayReport
from oncall_memory.evaluation.replay.rows import GraderName, Judgement, JudgementRow, Key
from oncall_memory.evaluation.replay.summary import summarize
from oncall_memory.evaluation.runs import (
    JUDGEMENTS,
    REPORT_HTML,
    REPORT_JSON,
    read_json,
    read_lines,
    write_bytes,
    write_json,
)


def write_report(folder: RunFolder, grader: GraderName | None = None) -> ReplayReport:
    """Write report.json and report.html, after any grading that takes no judge."""
    run = folder.load()
    grader = grader or run.manifest.grader
    if grader != run.manifest.grader:
        require_gradable(run, grader)
    grade_by_rule(folder, run, grader)
    report = summarize(run, grader, revised=_revised(folder, grader))
    write_json(folder.path / REPORT_JSON, report)
    write_bytes(folder.path / REPORT_HTML, render_page(report).encode())
    return report


def read_report(folder: RunFolder) -> ReplayReport:
    return read_json(folder.path / REPORT_JSON, ReplayReport)


def _revised(folder: RunFolder, grader: GraderName) -> int:
    """Grading until the result pleases must show, so count the judgements that changed."""
    first: dict[Key, Judgement] = {}
    last: dict[Key, Judgement] = {}
    for row in read_lines(folder.path / JUDGEMENTS, JudgementRow):
        if row.grader == grader and row.judgement != "failed":
            first.setdefault(row.key, row.judgement)
            last[row.key] = row.judgement
    return sum(first[key] != last[key] for key in first)
