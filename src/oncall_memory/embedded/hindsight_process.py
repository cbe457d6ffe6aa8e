"""What runs in Hindsight's process: fetch the embedding model if need be, then serve."""

import os
import runpy
import sys
from pathlib import Path

from oncall_memory.text.embedding_files import MODEL_ID, fetch_model, has_model


def main() -> None:
    model = Path(os.environ["HINDSIGHT_API_EMBEDDINGS_ONNX_TOKENIZER_NAME_OR_PATH"])
    graph = os.environ["HINDSIGHT_API_EMBEDDINGS_ONNX_FILE"]
    if not has_model(model, graph):
        try:
            fetch_model(model, graph)
        except Exception as error:
            print(repr(error), file=sys.stderr)
            sys.exit(
                f"Error: could not fetch the embedding model {MODEL_ID} from "
                f"Hugging Face ({type(error).__name__}). Check the network, or copy it to {model}"
            )
        # Start afresh: the hub's client reads its offline switch only when it is imported.
        os.execv(sys.executable, sys.orig_argv)
    os.environ["HF_HUB_OFFLINE"] = "1"
    if "HINDSIGHT_API_REFLECT_LLM_MODEL" in os.environ:
        _use_openai_timeouts()
    sys.argv = ["hindsight-api"]  # our own argument, the home's tag, only marks the process
    runpy.run_module("hindsight_api.main", run_name="__main__", alter_sys=True)


def _use_openai_timeouts() -> None:
    """Make Hindsight 1.2 pass OpenAI's own `Timeout`, since OpenAI's client refuses httpx's."""
    import openai
    from hindsight_api.engine.llm_transport import build_sdk_timeout

    build_sdk_timeout.__defaults__ = (openai.Timeout,)


if __name__ == "__main__":
    main()
