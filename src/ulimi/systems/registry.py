"""Systems by name. Each is imported only when it is used."""

from importlib import import_module
from typing import TYPE_CHECKING

from ulimi.errors import UsageError

if TYPE_CHECKING:
    from ulimi.systems.base import System

SYSTEMS = {
    "embedding": "embedding.EmbeddingSystem",
    "whisper": "whisper.WhisperSystem",
    "built-in": "builtin.BuiltInSystem",
    "word-svm": "phonotactic.svm.WordSvm",
    "phone-svm": "phonotactic.svm.PhoneSvm",
    "prlm": "phonotactic.prlm.Prlm",
    "pprlm": "phonotactic.prlm.Pprlm",
    "stt-likelihood": "phonotactic.likelihood.SttLikelihood",
    "hmm": "hmm.HmmSystem",
    "pwrlm": "pwrlm.Pwrlm",
    "gmm": "gmm.GmmSystem",
}
TRAINABLE = [name for name in SYSTEMS if name != "built-in"]


def system_class(name: str) -> "type[System]":
    if name not in SYSTEMS:
        raise UsageError(f"unknown system {name!r}: choose from {', '.join(TRAINABLE)}")
    module, _, member = SYSTEMS[name].rpartition(".")
    found: type[System] = getattr(import_module(f"ulimi.systems.{module}"), member)
    return found
