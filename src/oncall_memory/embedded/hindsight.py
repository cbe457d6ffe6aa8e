"""The embedded Hindsight: verbatim chunks, local embeddings, and no calls to the outside."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from oncall_memory.embedded import processes
from oncall_memory.embedded.access import LOOPBACK, Access
from oncall_memory.embedded.folder import Folder
from oncall_memory.text.embedding_files import FULL_GRAPH, MODEL_ID, QUANTIZED_GRAPH, has_model

MODULE = "oncall_memory.embedded.hindsight_process"

_SETTINGS = {
    "HOST": LOOPBACK,
    "TENANT_EXTENSION": "hindsight_api.extensions.builtin.tenant:ApiKeyTenantExtension",
    "MCP_ENABLED": "false",
    # With no main model, retain stores chunks as they are. Reflect has a model of its own.
    "LLM_PROVIDER": "none",
    "RERANKER_PROVIDER": "rrf",
    "EMBEDDINGS_PROVIDER": "onnx",
    "EMBEDDINGS_ONNX_MODEL_ID": MODEL_ID,
    "EMBEDDINGS_ONNX_QUERY_PREFIX": "",
    "EMBEDDINGS_ONNX_PASSAGE_PREFIX": "",
    "EMBEDDINGS_ONNX_FILE": FULL_GRAPH,
    "DB_POOL_MAX_SIZE": "40",  # it shares Postgres's connections with the ledger
    "WORKER_ID": "oncall-memory",
    # Both would keep copies of incident text that deleting the incident does not reach.
    "LOG_LEVEL": "warning",
    "LLM_TRACE_ENABLED": "false",
}
# For a few cores. ONCALL_HINDSIGHT_STOCK=1 leaves these out, as a baseline to measure against.
SPEED_UPS = {
    # Embedding is most of what a retain or a recall costs.
    "EMBEDDINGS_ONNX_FILE": QUANTIZED_GRAPH,
    # No padding is computed, and a text's 8-bit scales do not depend on the texts beside it.
    "EMBEDDINGS_ONNX_BATCH_SIZE": "1",
    "EMBEDDINGS_ONNX_CPU_MEM_ARENA": "true",
    "MEMORIES_EXTENSION": "oncall_memory.embedded.hindsight_store:LeanMemories",
    "GZIP_MIN_SIZE": "-1",  # replies only cross loopback
    "RECALL_DIAGNOSTIC_PHASES": "false",
    "DB_POOL_MIN_SIZE": "2",
    # The worker only does upkeep, and its polling is most of what an idle Hindsight costs.
    "WORKER_POLL_INTERVAL_MS": "10000",
    "LOOP_WATCHDOG_ENABLED": "false",
}
# Requests run side by side already; splitting one embedding between threads costs more in all.
_ONE_THREAD_EACH = {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
_NO_TELEMETRY = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # otherwise it looks for a .env above its own source
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}


def _settings() -> dict[str, str]:
    return _SETTINGS if os.environ.get("ONCALL_HINDSIGHT_STOCK") == "1" else _SETTINGS | SPEED_UPS


def environment(folder: Folder, own: dict[str, str]) -> dict[str, str]:
    """Build the environment variables for a Hindsight server process.

    `own` holds the settings of this instance: its port, database URL and API key.
    """
    # The nearest .env at or above Hindsight's working folder overrides its environment.
    (folder.root / ".env").write_text("")
    usual, model = _settings(), folder.embedding_model
    settings = {
        **usual,
        **own,
        "EMBEDDINGS_ONNX_MODEL_PATH": str(model / usual["EMBEDDINGS_ONNX_FILE"]),
        "EMBEDDINGS_ONNX_TOKENIZER_NAME_OR_PATH": str(model),
    }
    return {
        **({} if usual == _SETTINGS else _ONE_THREAD_EACH),
        **processes.inherited_environment(),
        **_NO_TELEMETRY,
        **{f"HINDSIGHT_API_{name}": value for name, value in settings.items()},
    }


class Hindsight:
    """Starts, health-checks and stops the embedded Hindsight server."""

    name = "Hindsight"

    def __init__(self, folder: Folder, access: Access) -> None:
        self.log = folder.log("hindsight")
        self.reflect: dict[str, str] = {}
        self._folder = folder
        self._access = access

    def activity(self) -> str:
        if has_model(self._folder.embedding_model, _settings()["EMBEDDINGS_ONNX_FILE"]):
            return "Starting Hindsight"
        return "Fetching the embedding model (first run only)"

    def start(self) -> subprocess.Popen[bytes]:
        end_hindsight(self._folder)
        own = {
            **self.reflect,
            "PORT": str(self._access.hindsight_port),
            "DATABASE_URL": self._access.hindsight_database_url,
            "TENANT_API_KEY": self._access.credentials.hindsight_key,
        }
        return processes.spawn(
            [sys.executable, "-u", "-m", MODULE, self._folder.tag],
            self.log,
            signal.SIGTERM,
            cwd=self._folder.root,
            env=environment(self._folder, own),
        )

    def is_ready(self) -> bool:
        try:
            with closing(HTTPConnection(LOOPBACK, self._access.hindsight_port, timeout=2)) as http:
                http.request("GET", "/health")
                return http.getresponse().status == 200
        except (OSError, HTTPException):
            return False

    def stop(self) -> None:
        # One that is still starting has nothing to finish, and can be slow to notice a signal.
        end_hindsight(self._folder, timeout=10 if self.is_ready() else 1)


def end_hindsight(folder: Folder, timeout: float = 5) -> None:
    """Stop the data folder's embedded Hindsight server, even if it was orphaned."""
    ending = ["-m", MODULE, folder.tag]
    found = processes.find(lambda command: command[-3:] == ending, {os.geteuid()})
    processes.end(found, signal.SIGTERM, timeout)
