"""The command starts without loading what it does not need, and helps to find the others."""

import subprocess
import sys

from testkit.server import Oncall


def test_a_diagnosis_is_asked_and_shown_with_no_heavy_library():
    modules = ("cli", "diagnosis.cli", "diagnosis.render", "live.cli", "records.cli")
    program = f"import sys, {', '.join(f'oncall_memory.{m}' for m in modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"dbos", "fastapi", "numpy", "pydantic_ai", "scipy", "sklearn", "sqlalchemy"}
    assert heavy.isdisjoint(loaded)


def test_help_lists_the_commands_by_job_in_whole_sentences(tmp_path):
    shown = " ".join(Oncall(tmp_path).run("--help").stdout.split())
    assert "During an incident: diagnose Give up to three causes" in shown
    assert "Run it: serve" in shown
    assert "..." not in shown.partition("Options:")[2]


def test_a_misspelt_command_gets_a_suggestion(tmp_path):
    refused = Oncall(tmp_path).run("diagnos", check=False)
    assert refused.returncode == 2
    assert "'diagnose'" in refused.stderr


def test_the_shell_completes_commands_and_options(tmp_path):
    def completions(line):
        asked = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return Oncall(tmp_path, asked).run(env={"_ONCALL_COMPLETE": "complete_bash"}).stdout.split()

    assert completions("oncall di") == ["diagnose"]
    assert completions("oncall incident update --ma") == ["--made-worse"]
