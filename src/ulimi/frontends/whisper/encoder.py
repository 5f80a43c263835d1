"""Running Whisper: one pass gives language logits, pooled states and frames."""

import threading
from functools import cache
from pathlib import Path

import numpy as np

from ulimi.frontends.whisper.spectrum import FRAME, POSITIONS, power_spectrum
from ulimi.frontends.whisper.store import ensure_graph, read_codes, read_graph
from ulimi.runtime import start_session
from ulimi.units import Arrays, Floats

_TAIL = 8  # frames of real padding after the speech, which the cached rows imitate least well
_loading = threading.Lock()


class Encoder:
    """A Whisper graph in a session. Several threads may encode at once."""

    def __init__(self, graph: Path | bytes, threads: int = 1, device: str = "cpu") -> None:
        self._session = start_session(graph, threads, device)
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._padded = self._session.get_inputs()[0].shape[0] == 2 * POSITIONS

    def encode(self, samples: Floats) -> Arrays:
        """The outputs of `graph.identifying_graph` for less than 30 s of 16 kHz samples."""
        spoken = -(-len(samples) // FRAME)
        if not 0 < spoken < POSITIONS - _TAIL:
            raise ValueError("the encoder takes more than 0 and less than 30 seconds at a time")
        length = POSITIONS if self._padded else spoken + _TAIL
        pooling = np.zeros((1, length), np.float32)
        pooling[:, :spoken] = 1 / spoken
        inputs = {"power": power_spectrum(samples, length), "pooling": pooling}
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
        return Encoder(read_graph(graph), threads, device)
    except Exception:  # ONNX Runtime's errors share no base class
        # Damaged on disk: one rebuild cures it or shows the cause.
        return Encoder(read_graph(ensure_graph(name, device, again=True)), threads, device)


def token_languages(name: str) -> list[str]:
    """The languages of the logits, in order, by their current ISO 639 codes."""
    return [{"jw": "jv"}.get(code, code) for code in read_codes(ensure_graph(name))]
