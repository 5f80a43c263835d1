"""The model folder: `model.json`, and the safetensors file that it names. See docs/formats.md."""

import hashlib
import json
import math
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ulimi.errors import ModelError, UsageError
from ulimi.model import Model
from ulimi.provenance import Provenance
from ulimi.scoring.fusion import Fusion
from ulimi.scoring.openset import OpenSet
from ulimi.storage import beside, meant_for, write_atomically
from ulimi.systems.registry import system_class
from ulimi.units import Arrays, Floats

FORMAT = "ulimi-model"
VERSION = 1
MANIFEST = "model.json"
MAX_MANIFEST_BYTES = 64 << 20
MAX_ARRAY_BYTES = 8 << 30
_ARRAYS = re.compile(r"arrays-([0-9a-f]{16})\.safetensors")
_DAMAGE = (LookupError, ValueError, TypeError, AttributeError, OverflowError, SafetensorError)


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse a place where saving would replace something, or fail."""
    if not folder.exists():
        parent = next(parent for parent in folder.absolute().parents if parent.exists())
        if not parent.is_dir():
            raise UsageError(f"{folder}: {parent} is a file, not a folder")
    elif not (parent := folder).is_dir():
        raise UsageError(f"{folder}: this is a file, and a model is a folder")
    elif not all(map(_is_left_over, folder.iterdir())):
        if not _holds_model(folder):
            raise UsageError(f"{folder}: it holds other files; choose a new folder")
        if not overwrite:
            raise UsageError(f"{folder}: a model is already there; --overwrite replaces it")
    if not os.access(parent, os.W_OK | os.X_OK):
        raise UsageError(f"{folder}: {parent} cannot be written to")


def _holds_model(folder: Path) -> bool:
    """A damaged model counts too, where its arrays show that it is one."""
    with suppress(ModelError):
        return bool(_read_manifest(folder))
    return any(_ARRAYS.fullmatch(path.name) for path in folder.iterdir())


def write_model(model: Model, folder: Path, overwrite: bool = False) -> None:
    """Whenever this is stopped, the folder holds the whole old model or the whole new one."""
    check_destination(folder, overwrite)
    manifest, arrays = _pack(model)
    content = _serialise(arrays)
    manifest["arrays"] = f"arrays-{_checksum(content)}.safetensors"
    target = folder if folder.exists() else beside(folder)
    try:
        # The arrays have a new name, so the old model stays whole until its manifest is replaced.
        write_atomically(target / manifest["arrays"], content, durable=True)
        text = json.dumps(manifest, indent=1, allow_nan=False) + "\n"
        write_atomically(target / MANIFEST, text.encode(), durable=True)
        if target != folder:
            target.rename(folder)
        for path in folder.iterdir():
            if _is_left_over(path) and path.name != manifest["arrays"]:
                path.unlink()
        for path in folder.parent.glob(".*/"):
            if path.name != meant_for(path.name) == folder.name:
                shutil.rmtree(path, ignore_errors=True)
    except OSError as error:
        raise ModelError(f"{folder}: cannot write the model ({error.strerror})") from error
    finally:
        if target != folder:
            shutil.rmtree(target, ignore_errors=True)


def _is_left_over(path: Path) -> bool:
    """Whether an earlier or a killed save wrote this, and it is no model without a manifest."""
    name = meant_for(path.name)
    return bool(_ARRAYS.fullmatch(name)) or path.name != name == MANIFEST


def read_model(folder: Path) -> Model:
    manifest = _read_manifest(folder)
    try:
        if manifest["version"] > VERSION:
            raise ModelError(
                f"{folder}: this model is in format {manifest['version']}, from a newer Ulimi; "
                f"this one reads up to {VERSION}, so upgrade it"
            )
        if not (named := _ARRAYS.fullmatch(manifest["arrays"])):
            raise ValueError("the name of its arrays is not valid")
        content = _read(folder / named[0], MAX_ARRAY_BYTES)
        if _checksum(content) != named[1]:
            raise ValueError(f"{named[0]} does not match its checksum")
        return _unpack(manifest, safetensors.numpy.load(content))
    except OSError as error:
        raise ModelError(f"{error.filename}: the model is damaged ({error.strerror})") from error
    except _DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelError(f"{folder}: the model is damaged ({cause})") from error


def fingerprint(model: Model) -> str:
    """The same for two models only if they would be saved alike."""
    manifest, arrays = _pack(model)
    return _checksum(json.dumps(manifest).encode() + _serialise(arrays))


def _serialise(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})


def _read(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit or not path.is_file():
        raise ModelError(f"{path}: it is not a plain file, or is over the limit of {limit:,} bytes")
    return path.read_bytes()


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(_read(path, MAX_MANIFEST_BYTES))
    except OSError as error:
        raise ModelError(f"{folder}: not a model folder ({MANIFEST}: {error.strerror})") from error
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path}: the model is damaged ({error})") from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ModelError(f"{path}: not a Ulimi model")
    return manifest


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _pack(model: Model) -> tuple[dict[str, Any], Arrays]:
    fusion, open_set, provenance = model.fusion, model.open_set, model.provenance
    arrays: Arrays = {
        "fusion/scales": fusion.scales,
        "fusion/powers": fusion.powers,
        "fusion/offsets": fusion.offsets,
        "fusion/gains": fusion.gains,
        "training/clips": np.array(sorted(provenance.clips), np.int64),
        "training/speakers": np.array(sorted(provenance.speakers), np.int64),
    }
    systems = []
    for index, system in enumerate(model.systems):
        settings, own = system.save()
        systems.append({"name": system.name, "settings": settings})
        arrays |= {f"system{index}/{name}": array for name, array in own.items()}
    if open_set:
        arrays |= {f"unknown/{part}": getattr(open_set, part) for part in _OPEN_SET_ARRAYS}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "languages": model.languages,
        "systems": systems,
        "fusion": {"span": fusion.span, "caution": fusion.caution},
        "unknown": open_set and {"span": open_set.span, "threshold": open_set.threshold},
        "training": {"corpora": provenance.corpora, "seconds": dict(provenance.seconds)},
    }
    return manifest, arrays


_OPEN_SET_ARRAYS = ("weights", "trend", "levels", "shares")


def _unpack(manifest: dict[str, Any], arrays: Arrays) -> Model:
    def under(prefix: str) -> Arrays:
        return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

    def span(section: dict[str, Any]) -> tuple[float, float]:
        shortest, longest = map(float, section["span"])
        if not 0.01 <= shortest <= longest <= 1e6:
            raise ValueError("a span of durations is not valid")
        return shortest, longest

    systems = tuple(
        system_class(entry["name"]).load(entry["settings"], under(f"system{index}/"))
        for index, entry in enumerate(manifest["systems"])
    )
    caution = float(manifest["fusion"]["caution"])
    if not 0 <= caution < 1:
        raise ValueError("its calibration is not valid")
    fusion = Fusion(**under("fusion/"), span=span(manifest["fusion"]), caution=caution)
    languages = tuple(manifest["languages"])
    if len({label for label in languages if isinstance(label, str) and label}) < len(languages):
        raise ValueError("its languages are not all different names")
    if not (systems and languages) or any(system.languages != languages for system in systems):
        raise ValueError("its systems and languages do not agree")
    _require_shape((len(systems),), fusion.scales, fusion.powers)
    _require_shape((len(languages),), fusion.offsets, fusion.gains)
    open_set = None
    if unknown := manifest["unknown"]:
        threshold = float(unknown["threshold"])
        open_set = OpenSet(**under("unknown/"), span=span(unknown), threshold=threshold)
        if not 0 <= threshold <= 1:
            raise ValueError("its threshold is not between 0 and 1")
        _require_shape((len(systems),), open_set.weights)
        _require_shape((2, 2), open_set.trend)
        _require_shape((max(1, len(open_set.levels)),), open_set.levels, open_set.shares)
    training = manifest["training"]
    provenance = Provenance(
        tuple(map(str, training["corpora"])),
        {language: float(seconds) for language, seconds in training["seconds"].items()},
        frozenset(arrays["training/clips"].tolist()),
        frozenset(arrays["training/speakers"].tolist()),
    )
    if not all(0 <= seconds < math.inf for seconds in provenance.seconds.values()):
        raise ValueError("its seconds of training speech are not valid")
    return Model(systems, fusion, open_set, provenance)


def _require_shape(shape: tuple[int, ...], *arrays: Floats) -> None:
    if not all(array.shape == shape and np.isfinite(array).all() for array in arrays):
        raise ValueError("its calibration does not fit its systems and languages")
