"""Texts as unit vectors whose dot product says how close they are in meaning.

The model is MiniLM in 8 bits, run in this process, so that fitted weights hold whichever embedder
a team's Hindsight uses. It knows topics better than failures, so a new fault that is worded like
an old one on the same service often becomes a lead.
"""

import asyncio
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oncall_memory.errors import UnavailableError
from oncall_memory.settings import load_settings
from oncall_memory.text.embedding_files import MODEL_ID, locate_model, model_folder

DIMENSIONS = 384
_MOST_TOKENS = 256  # what the model was trained to read
_MOST_CHARACTERS = 2_000
_CACHED_TEXTS = 4_096
_PATIENCE = 15.0  # seconds from the start of a download during which callers wait for it
_RETRY_AFTER = 300.0

Vectors = NDArray[np.float32]


async def embed(texts: Sequence[str]) -> Vectors:
    """Return one embedding vector for each text, computed in a worker thread."""
    return await asyncio.to_thread(embed_blocking, texts)


def embed_blocking(texts: Sequence[str]) -> Vectors:
    """Return a matrix with one embedding row for each text, from its first 200 words or so.

    Text that is not in Latin letters gives zeros. Raises `UnavailableError` if the model is not on
    this machine and cannot be downloaded in time.
    """
    vectors = np.zeros((len(texts), DIMENSIONS), dtype=np.float32)
    for row, text in enumerate(texts):
        if readable(text):
            vectors[row] = _embed_one(text[:_MOST_CHARACTERS])
    return vectors


def unit(vectors: Vectors) -> Vectors:
    """Scale a vector, or each row of a matrix, to length 1. Zeros stay as they are."""
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


def readable(text: str) -> bool:
    """Whether the text is mostly in Latin letters, as the embedding model requires."""
    letters = [character for character in text[:_MOST_CHARACTERS] if character.isalpha()]
    return 2 * sum(letter < "\u0250" for letter in letters) > len(letters)


@lru_cache(maxsize=_CACHED_TEXTS)
def _embed_one(text: str) -> Vectors:
    """Return one text's embedding. Texts are not batched, as that would alter the results."""
    tokenizer, session = _loader.model()
    encodable = text.encode(errors="replace").decode()  # logs may hold half a surrogate pair
    ids = np.array([tokenizer.encode(encodable).ids], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    mean: Vectors = session.run(None, inputs)[0][0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def _open_model(tokenizer_file: Path, graph: Path) -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    options = onnxruntime.SessionOptions()
    # Requests run side by side already; splitting one between threads costs more in all.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return tokenizer, onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class _Loader:
    """Loads the embedding model once per process, with a time limit on waiting for a download."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._model: tuple[Any, Any] | None = None
        self._files: Future[tuple[Path, Path]] | None = None
        self._started = 0.0

    def model(self) -> tuple[Any, Any]:
        """Return the tokenizer and the ONNX session, loading them on first use."""
        with self._lock:
            if self._model is None:
                folder = model_folder(load_settings().home)
                try:
                    self._model = _open_model(*self._wait_for_files(folder))
                except Exception as error:  # the hub and the runtime each have errors of their own
                    raise UnavailableError(
                        f"The embedding model {MODEL_ID} is not available "
                        f"({type(error).__name__}). Let this machine reach Hugging Face once, "
                        "or copy the model to services/embedding-model in ONCALL_HOME."
                    ) from error
            return self._model

    def _wait_for_files(self, folder: Path) -> tuple[Path, Path]:
        now = time.monotonic()
        if self._files is None or (self._files.done() and now > self._started + _RETRY_AFTER):
            self._files, self._started = Future(), now
            # A daemon, so that a stalled download does not keep a command from ending.
            threading.Thread(target=_locate, args=(folder, self._files), daemon=True).start()
        return self._files.result(timeout=max(0, self._started + _PATIENCE - now))


def _locate(folder: Path, files: Future[tuple[Path, Path]]) -> None:
    try:
        files.set_result(locate_model(folder))
    except Exception as error:
        files.set_exception(error)


_loader = _Loader()
