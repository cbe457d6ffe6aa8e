"""A large model's saved answers on the sample history, for a newcomer who has no key.

`scripts/record_demo.py` makes them. They are only ever shown: no question is answered from them.
"""

from functools import cache
from pathlib import Path
from zipfile import ZipFile

from oncall_memory.diagnosis.models import SavedComparison
from oncall_memory.evals.runs.runlog import MANIFEST, write_bytes

RECORDINGS = Path(__file__).with_name("recordings.zip")


def recording_id(preset: str) -> str:
    """Return the id of the demo's pre-recorded diagnoses for the named sample incident."""
    return f"recorded-{preset}"


@cache
def recorded_comparisons() -> dict[str, SavedComparison]:
    """Load the demo's pre-recorded diagnoses with and without memory, by `recording_id`."""
    comparisons = {}
    for name, data in _files("comparisons/").items():
        id = recording_id(name.removesuffix(".json"))
        saved = SavedComparison.model_validate_json(data)
        comparisons[id] = saved.model_copy(update={"id": id, "recorded": True})
    return comparisons


def unpack_replay(folder: Path) -> None:
    """Extract the demo's pre-recorded replay into this folder, unless it is there already."""
    if not (folder / MANIFEST).exists():
        files = _files("replay/")
        for name in sorted(files, key=MANIFEST.__eq__):  # a folder with a manifest must be whole
            write_bytes(folder / name, files[name])


def _files(folder: str) -> dict[str, bytes]:
    with ZipFile(RECORDINGS) as archive:
        names = [name for name in archive.namelist() if name.startswith(folder)]
        return {name.removeprefix(folder): archive.read(name) for name in names}
