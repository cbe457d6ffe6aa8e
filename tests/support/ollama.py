"""A real Ollama on loopback, serving the smallest model that can follow a schema."""

import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from oncall_memory.embedded.access import free_port
from testkit.server import wait_until
from testkit.services import clean_environment, missing, require_program

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAME = "smollm2-135m"
FILES = (
    "model.safetensors",
    "config.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
MODELFILE = '''FROM .
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_ctx 8192
PARAMETER seed 1
# More threads would spin while they wait for a core that another test has.
PARAMETER num_thread 1
'''


@dataclass(frozen=True)
class Ollama:
    model: str
    base_url: str


@contextmanager
def run_ollama(folder):
    program = require_program("ollama")
    source = _download(folder / "source")
    host = f"127.0.0.1:{free_port()}"
    environment = {
        **clean_environment(),
        "HOME": str(folder),
        "OLLAMA_HOST": host,
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    log = folder / "ollama.log"
    with log.open("wb") as output:
        server = subprocess.Popen([program, "serve"], env=environment, stdout=output, stderr=output)

    def answers():
        assert server.poll() is None, f"ollama exited:\n{log.read_text()}"
        try:
            return httpx.get(f"http://{host}/api/version", trust_env=False).is_success
        except httpx.TransportError:
            return False

    try:
        wait_until(answers, "Ollama answers")
        create = [program, "create", NAME, "--quantize", "q8_0"]  # which answers sooner
        created = subprocess.run(
            create, cwd=source, env=environment, capture_output=True, text=True
        )
        assert created.returncode == 0, created.stderr
        yield Ollama(f"ollama:{NAME}", f"http://{host}/v1")
    finally:
        server.terminate()
        server.wait()
        for weights in (source, folder / "models"):
            shutil.rmtree(weights, ignore_errors=True)


def _download(target):
    """Copies, because Ollama does not follow the links in Hugging Face's cache."""
    from huggingface_hub import hf_hub_download

    target.mkdir()
    for name in FILES:
        try:
            shutil.copyfile(hf_hub_download(REPOSITORY, name), target / name)
        except OSError as error:
            missing(f"{REPOSITORY} cannot be downloaded: {error}")
    (target / "Modelfile").write_text(MODELFILE)
    return target
