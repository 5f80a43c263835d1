"""Built graphs, kept in the cache, or in memory where the cache cannot be written."""

import hashlib
import json
import logging
import mmap
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path

from ulimi.frontends.whisper.weights import FILES, REPOSITORIES, Weights, locate
from ulimi.runtime import check_device
from ulimi.storage import cache_folder, write_atomically

GRAPH_VERSION = 1
"""Raised whenever the graph changes, so that cached graphs and evidence are made again."""

# ONNX Runtime would run damaged weights without a word, so a graph ends in its own checksum. To
# protobuf this is the model's doc_string: field 6, of 14 bytes.
_SEAL = b"\x32\x0ecrc32 "
_DIGITS = 8

_unsaved: dict[Path, bytes] = {}
_log = logging.getLogger(__name__)


def identity(name: str) -> str:
    """A name for these weights that changes when a folder's weights do."""
    if name in REPOSITORIES:
        return name
    weights = (locate(name) / FILES[-1]).resolve()
    stamp = f"{weights}/{weights.stat().st_size}/{weights.stat().st_mtime_ns}"
    return hashlib.sha256(stamp.encode(errors="replace")).hexdigest()[:16]


def ensure_graph(name: str, device: str = "cpu", *, again: bool = False) -> Path:
    """The graph's place, built first if need be. Of several processes, one builds and all wait."""
    check_device(device)
    quantised = device == "cpu"  # ONNX Runtime has no GPU kernel for the integer products
    precision = "int8" if quantised else "float"
    path = cache_folder() / "graphs" / f"whisper-{identity(name)}-{precision}-{GRAPH_VERSION}.onnx"
    if _is_built(path) and not again:
        return path

    from filelock import FileLock

    from ulimi.frontends.whisper.build import build

    with ExitStack() as stack:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        if again or not _is_built(path):
            weights = Weights(locate(name))
            _log.info("Preparing Whisper %s for this machine. This is done once.", name)
            graph = build(weights, quantised)
            _keep(path, graph + _SEAL + _checksum(graph), list(weights.language_tokens))
    return path


def read_graph(path: Path) -> Path | bytes:
    """What to start a session from. Raises `ValueError` if the file belies its checksum."""
    if path in _unsaved:
        return _unsaved[path]
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        graph, seal, stated = -len(_SEAL) - _DIGITS, -_DIGITS, content[-_DIGITS:]
        if content[graph:seal] == _SEAL and _checksum(memoryview(content)[:graph]) != stated:
            raise ValueError(f"{path} is damaged")
    return path


def graph_size(path: Path) -> int:
    return len(_unsaved[path]) if path in _unsaved else path.stat().st_size


def read_codes(path: Path) -> list[str]:
    """Whisper's codes for the languages of the graph's logits."""
    file = path.with_suffix(".json")
    codes = json.loads(_unsaved.get(file) or file.read_bytes())
    if not (isinstance(codes, list) and codes and all(isinstance(code, str) for code in codes)):
        raise ValueError(f"{file} is damaged")
    return codes


def _is_built(path: Path) -> bool:
    try:
        return bool(read_codes(path) and graph_size(path))
    except (OSError, ValueError):
        return False


def _keep(path: Path, graph: bytes, codes: list[str]) -> None:
    files = {path: graph, path.with_suffix(".json"): json.dumps(codes).encode()}
    try:
        for file, content in files.items():
            write_atomically(file, content, durable=True)
    except OSError as error:
        _unsaved.update(files)
        _log.warning(
            "%s: cannot keep the encoder here (%s), so each process builds it anew. "
            "Set ULIMI_CACHE to a folder that can be written.",
            path.parent,
            error.strerror,
        )


def _checksum(content: bytes | memoryview) -> bytes:
    return b"%08x" % zlib.crc32(content)
