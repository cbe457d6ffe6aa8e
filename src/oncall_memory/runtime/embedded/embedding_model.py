"""The embedding model that Hindsight needs, fetched once and then read from the home."""

import shutil
import tempfile
from pathlib import Path

MODEL_ID = "Xenova/all-MiniLM-L6-v2"
FULL_GRAPH = "onnx/model.onnx"
QUANTIZED_GRAPH = "onnx/model_quantized.onnx"  # the same weights in 8 bits
_TOKENIZER = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


def is_present(target: Path, graph: str) -> bool:
    return all((target / name).is_file() for name in (*_TOKENIZER, graph))


def fetch(target: Path, graph: str) -> None:
    """Copy the model from the user's Hugging Face cache, downloading what that lacks."""
    with tempfile.TemporaryDirectory(prefix="download-", dir=target.parent) as scratch:
        for name in (*_TOKENIZER, graph):
            draft = Path(scratch, "draft")
            shutil.copyfile(_cached(name, scratch), draft)
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target / name)


def _cached(name: str, spare_cache: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(MODEL_ID, name, local_files_only=True)
    except OSError:
        pass
    try:
        return hf_hub_download(MODEL_ID, name)
    except OSError as error:
        if error.filename is None:
            raise
        # Service accounts often have no home folder to keep a cache in.
        return hf_hub_download(MODEL_ID, name, cache_dir=spare_cache)
