"""Record the demo's comparisons and replay from a model's replies to batch files.

    export ONCALL_MODEL=... ONCALL_JUDGE_MODEL=...
    python scripts/record_demo.py FOLDER

It exits with 4 while FOLDER/presets or FOLDER/replay has a requests.jsonl. Add the replies to the
replies.jsonl beside it, and run it again. At the end it writes the package's recordings.zip.
"""

import asyncio
import secrets
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZIP_LZMA, ZipFile, ZipInfo

from oncall_memory.app import open_app
from oncall_memory.demo.recordings import RECORDINGS
from oncall_memory.demo.sample import sample_presets
from oncall_memory.diagnosis.models import SavedComparison
from oncall_memory.diagnosis.pipeline import comparison_of, depth_for, gather
from oncall_memory.evals.replay.arms import ARMS
from oncall_memory.evals.replay.batch import BatchFiles
from oncall_memory.evals.replay.folder import CASES, SURVEY, RunFolder
from oncall_memory.evals.replay.rows import AnswerKey
from oncall_memory.evals.runs.commands import PAUSED
from oncall_memory.evals.runs.progress import AwaitingReply
from oncall_memory.evals.runs.runlog import JUDGEMENTS, MANIFEST, PROGRESS, RESULTS
from oncall_memory.llm.factory import model_target, without_servers
from oncall_memory.settings import Settings


async def compare_presets(folder: Path) -> dict[str, SavedComparison] | None:
    """Each preset's comparison by its name, or None while a reply is lacking."""
    settings, presets = Settings(demo=True), sample_presets()
    if (model := model_target(without_servers(settings))) is None:
        sys.exit("Set ONCALL_MODEL.")
    folder.mkdir(parents=True, exist_ok=True)
    if not (run_id := folder / "run-id").exists():
        run_id.write_text(secrets.token_hex(16))
    batch = BatchFiles(folder, run_id.read_text(), model, retry_failed=True)
    keys = {p.name: [AnswerKey(p.name, arm, 0) for arm in ("memory", "none")] for p in presets}
    if len(batch.questions) < 2 * len(presets):
        async with open_app(settings.model_copy(update={"model": "none"})) as app:
            await app.indexing.catch_up()
            history, depth = await app.diagnoses.history(), depth_for(model.prompt_budget)
            for preset in presets:
                for key in keys[preset.name]:
                    arm = ARMS[key.arm].value
                    batch.add_question(
                        key, await gather(preset.incident, history, arm, depth=depth)
                    )
    answers = {}
    for key in batch.questions:
        with suppress(AwaitingReply):
            answers[key] = await batch.answer(key)
    if await batch.write_requests(with_failed=True):
        return None
    comparisons = {}
    for name, (informed, bare) in keys.items():
        evidence = batch.questions[informed].evidence
        comparison = await comparison_of(evidence, answers[informed], answers[bare])
        comparisons[name] = SavedComparison(
            **dict(comparison), id=None, created_at=datetime.now(UTC), seen=evidence.seen
        )
    return comparisons


def replay_sample(folder: Path) -> bool:
    """Take the replay of the sample history a round further. True once it is finished."""
    history = RECORDINGS.with_name("history.jsonl")
    options = ["--batch", "--retry-failed", "--grader", "judge", "--arms", "memory,none,placebo"]
    status = subprocess.call(["oncall", "eval", "run", history, "--out", folder, *options])
    if status not in (0, PAUSED):
        sys.exit(status)
    return status == 0


def pack(comparisons: dict[str, SavedComparison], replay: RunFolder) -> None:
    """Write the archive. The replay's report is left out, since it is computed from the rest."""
    marked = replay.manifest().model_copy(update={"recorded": True})
    files = {f"comparisons/{n}.json": one.model_dump_json() for n, one in comparisons.items()}
    for name in (CASES, RESULTS, JUDGEMENTS, SURVEY, PROGRESS):
        files[f"replay/{name}"] = (replay.path / name).read_text()
    files[f"replay/{MANIFEST}"] = marked.model_dump_json()
    with ZipFile(RECORDINGS, "w") as archive:
        for name, text in files.items():
            archive.writestr(ZipInfo(name), text, ZIP_LZMA)


def main(folder: Path) -> int:
    comparisons = asyncio.run(compare_presets(folder / "presets"))
    if not replay_sample(folder / "replay") or comparisons is None:
        print("Waiting for replies to:", *folder.glob("*/requests.jsonl"))
        return PAUSED
    pack(comparisons, RunFolder(folder / "replay"))
    print(f"Wrote {RECORDINGS}")
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
