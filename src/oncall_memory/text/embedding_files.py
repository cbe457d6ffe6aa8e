"""The files of the embedding model, which matching and the embedded Hindsight both read."""

import os
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

MODEL_ID = "Xenova/all-MiniLM-L6-v2"
# The fitted weights assume these exact files, and a branch can move.
MODEL_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
FULL_GRAPH = "onnx/model.onnx"
QUANTIZED_GRAPH = "onnx/model_quantized.onnx"  # the same weights in 8 bits
_TOKENIZER = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


def model_folder(home: Path) -> Path:
    return home / "services" / "embedding-model"


def has_model(folder: Path, graph: str) -> bool:
    """Whether a folder holds the embedding model's tokenizer and the ONNX file `graph`."""
    return all((folder / name).is_file() for name in (*_TOKENIZER, graph))


def fetch_model(folder: Path, graph: str) -> None:
    """Copy the embedding model into `folder` from the Hugging Face cache, downloading if needed.

    `graph` is the name of the ONNX file to take.
    """
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="download-", dir=folder.parent) as scratch:
        for name in (*_TOKENIZER, graph):
            draft = Path(scratch, "draft")
            shutil.copyfile(_cached(name, scratch), draft)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(folder / name)


def locate_model(folder: Path) -> tuple[Path, Path]:
    """Return the paths of the embedding model's tokenizer and 8-bit ONNX file.

    They are in `folder`, or else in the Hugging Face cache, and are downloaded if missing.
    """
    names = ("tokenizer.json", QUANTIZED_GRAPH)
    if not has_model(folder, QUANTIZED_GRAPH):
        try:
            return Path(_cached(names[0])), Path(_cached(names[1]))
        except OSError as error:
            if error.filename is None:
                raise
            fetch_model(folder, QUANTIZED_GRAPH)
    return folder / names[0], folder / names[1]


def _cached(name: str, spare_cache: str | None = None) -> str:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from huggingface_hub import hf_hub_download

    download = partial(hf_hub_download, MODEL_ID, name, revision=MODEL_REVISION)
    with suppress(OSError):
        return download(local_files_only=True)
    try:
        return download()
    except OSError as error:
        if error.filename is None or spare_cache is None:
            raise
        # Service accounts often have no home folder to keep a cache in.
        return download(cache_dir=spare_cache)
