"""Runs the built-in embedding model, all-MiniLM-L6-v2 (Apache-2.0), through fastembed.

Running this module as a program downloads the model.
"""

import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

_REPOSITORY, _REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
# The 8-bit weights route requests as well as the 32-bit ones, in two thirds of the time and with 90 MiB less memory.
_MODEL = "onnx/model_quantized.onnx"
_FILES = (_MODEL, "config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json")
_LOADING = threading.Lock()


def fetched() -> Path:
    """Returns the folder that holds the model's files, and first downloads them if any are missing."""
    folder = Path(os.environ.get("HIVELET_EMBEDDER_FOLDER") or user_cache_path("hivelet") / "all-MiniLM-L6-v2")
    if not all((folder / name).is_file() for name in _FILES):
        from huggingface_hub import snapshot_download

        snapshot_download(_REPOSITORY, revision=_REVISION, allow_patterns=list(_FILES), local_dir=folder, token=False)
    return folder


@cache
def _library() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(_REPOSITORY, PoolingType.MEAN, True, ModelSource(hf=_REPOSITORY), 384, _MODEL)
    return TextEmbedding


@cache
def _model() -> Any:
    folder = str(fetched())
    # By default the library starts a thread for each of the node's cores, whatever the pod's CPU limit is.
    return _library()(_REPOSITORY, cache_dir=folder, specific_model_path=folder, threads=1)


def embed(texts: list[str]) -> list[Any]:
    with _LOADING:
        model = _model()
    # Texts are embedded singly. A batch is padded to its longest text, which costs more than batching saves on one
    # core.
    return list(model.embed(texts, batch_size=1))


if __name__ == "__main__":
    fetched()
