"""Running Whisper: one pass gives language logits, pooled states and frames."""

import hashlib
import json
import logging
import threading
from functools import cache
from pathlib import Path

import numpy as np

from ulimi.errors import ModelError
from ulimi.frontends.whisper.spectrum import FRAME, POSITIONS, power_spectrum
from ulimi.frontends.whisper.weights import FILES, REPOSITORIES, Weights, locate
from ulimi.runtime import check_device, start_session
from ulimi.storage import cache_folder, write_atomically
from ulimi.units import Arrays, Floats

GRAPH_VERSION = 1
"""Raised whenever the graph changes, so that cached graphs and evidence are made again."""

_TAIL = 8  # frames of real padding after the speech, which the cached rows imitate least well
_loading = threading.Lock()
_log = logging.getLogger(__name__)


class Encoder:
    """A Whisper graph in a session. Several threads may encode at once."""

    def __init__(self, graph: Path | bytes, threads: int = 1, device: str = "cpu") -> None:
        self._session = start_session(graph, threads, device)
        self._outputs = [output.name for output in self._session.get_outputs()]

    def encode(self, samples: Floats) -> Arrays:
        """The outputs of `graph.identifying_graph` for less than 30 s of 16 kHz samples."""
        spoken = -(-len(samples) // FRAME)
        if not 0 < spoken < POSITIONS - _TAIL:
            raise ValueError("the encoder takes more than 0 and less than 30 seconds at a time")
        pooling = np.zeros((1, spoken + _TAIL), np.float32)
        pooling[:, :spoken] = 1 / spoken
        inputs = {"power": power_spectrum(samples, spoken + _TAIL), "pooling": pooling}
        outputs: Arrays = dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
        return outputs | {"frames": outputs["frames"][:spoken], "logits": outputs["logits"][0]}


def load_encoder(name: str, threads: int = 1, device: str = "cpu") -> Encoder:
    """The encoder of this size or folder, kept for the life of the process."""
    with _loading:
        return _load(name, threads, device)


@cache
def _load(name: str, threads: int, device: str) -> Encoder:
    graph = ensure_graph(name, device)
    try:
        return Encoder(graph, threads, device)
    except Exception:  # ONNX Runtime's errors share no base class
        graph.unlink(missing_ok=True)  # damaged on disk: one rebuild cures it or shows the cause
        return Encoder(ensure_graph(name, device), threads, device)


def token_languages(name: str) -> list[str]:
    """The languages of the logits, in order, by their current ISO 639 codes."""
    codes = json.loads(ensure_graph(name).with_suffix(".json").read_bytes())
    return [{"jw": "jv"}.get(code, code) for code in codes]


def identity(name: str) -> str:
    """A name for these weights that changes when a folder's weights do."""
    if name in REPOSITORIES:
        return name
    weights = (locate(name) / FILES[-1]).resolve()
    stamp = f"{weights}/{weights.stat().st_size}/{weights.stat().st_mtime_ns}"
    return hashlib.sha256(stamp.encode(errors="replace")).hexdigest()[:16]


def ensure_graph(name: str, device: str = "cpu") -> Path:
    """The cached graph, built first if need be. Of several processes, one builds and all wait."""
    check_device(device)
    quantised = device == "cpu"  # ONNX Runtime has no GPU kernel for the integer products
    precision = "int8" if quantised else "float"
    path = cache_folder() / "graphs" / f"whisper-{identity(name)}-{precision}-{GRAPH_VERSION}.onnx"
    files = (path.with_suffix(".json"), path)
    if all(file.exists() for file in files):
        return path

    from filelock import FileLock

    from ulimi.frontends.whisper.build import build

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not all(file.exists() for file in files):
                weights = Weights(locate(name))
                _log.info("Preparing Whisper %s for this machine. This is done once.", name)
                write_atomically(path, build(weights, quantised), durable=True)
                codes = json.dumps(list(weights.language_tokens))
                write_atomically(files[0], codes.encode(), durable=True)
    except OSError as error:
        raise ModelError(
            f"{path.parent}: cannot keep the encoder here ({error.strerror}); "
            "set ULIMI_CACHE to a folder that can be written"
        ) from error
    return path
