"""Spoken language identification: `ulimi.identify("call.wav").language`."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ulimi.errors import UlimiError
from ulimi.result import Result
from ulimi.timeline.stretches import Timeline

# ONNX Runtime reads this once, when it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"
__all__ = [
    "Event",
    "Identifier",
    "Result",
    "Stream",
    "Timeline",
    "UlimiError",
    "calibrate",
    "evaluate",
    "extend",
    "identify",
    "load",
    "on_cluster",
    "segment",
    "train",
    "transcribe",
]

if TYPE_CHECKING:
    from ulimi.api import calibrate, evaluate, extend, identify, load, segment, train, transcribe
    from ulimi.cluster import on_cluster
    from ulimi.identifier import Identifier
    from ulimi.timeline.stream import Event, Stream
else:

    def __getattr__(name: str) -> Any:
        # On first use, so that `import ulimi` and `ulimi --help` load no numerical library.
        if name in ("Event", "Stream"):
            return getattr(import_module("ulimi.timeline.stream"), name)
        if name in __all__:
            return getattr(import_module("ulimi.api"), name)
        raise AttributeError(f"module 'ulimi' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
