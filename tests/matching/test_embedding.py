"""The embedder, with the real model."""

import os
import subprocess
import sys

import numpy as np

from oncall_memory.matching.embedding import embed, embed_blocking


async def test_a_rewording_is_closer_than_another_failure():
    full, reworded, other = await embed(
        ["The disk is full", "No space left on the volume", "The certificate has expired"]
    )
    assert np.isclose(full @ full, 1, atol=1e-5)
    assert full @ reworded > full @ other + 0.2


def test_a_text_that_the_model_cannot_read_is_close_to_nothing():
    vectors = embed_blocking(["支付服务证书过期", "Диск заполнен", "", "503", "half \ud800 a pair"])
    assert vectors.any(axis=1).tolist() == [False, False, False, False, True]


def test_a_machine_without_the_model_is_told_how_to_get_it(tmp_path):
    offline = {**os.environ, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    offline.pop("HF_HUB_CACHE", None)
    script = (
        "from oncall_memory.matching.embedding import embed_blocking; embed_blocking(['disk full'])"
    )
    done = subprocess.run([sys.executable, "-c", script], env=offline, capture_output=True)
    last = done.stderr.decode().splitlines()[-1]
    assert "UnavailableError" in last
    assert "services/embedding-model" in last
