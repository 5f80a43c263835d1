"""What the names of a corpus's files and folders mean."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypeAlias

from ulimi.audio.signatures import holds_audio

Split: TypeAlias = Literal["train", "test"]

SPLIT_NAMES: dict[Split, tuple[str, ...]] = {
    "train": ("train", "training"),
    "test": ("test", "testing", "eval", "dev", "valid", "validation", "val"),
}
"""What corpora call each split, the best choice first."""
ALL_SPLIT_NAMES = frozenset(name for names in SPLIT_NAMES.values() for name in names)
LATTICE_SUFFIXES = frozenset({".slf", ".lat", ".ark", ".ctm", ".tok"})
FOLDER_LATTICE_SUFFIXES = LATTICE_SUFFIXES | {f"{suffix}.gz" for suffix in LATTICE_SUFFIXES}
TOKEN_SUFFIXES = frozenset({".tok", ".trn", ".txt", ".text"})
"""Strings of tokens. In a folder, all but `.tok` are more likely notes or reference texts."""


def best_split_name(present: Iterable[str], split: Split) -> str | None:
    """Which of the names that a corpus has stands for the split."""
    names = set(present)
    return next((name for name in SPLIT_NAMES[split] if name in names), None)


def without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def inner_suffix(path: Path) -> str:
    """The suffix in lower case, under any `.gz`. Kaldi's `text` and `lat.1.gz` are given one."""
    name = Path(path.name.lower().removesuffix(".gz"))
    if name.suffix[1:].isdigit() and name.stem.endswith(("lat", "ark")):
        return ".ark"
    return ".text" if name.name == "text" else name.suffix


def is_lattice(path: Path) -> bool:
    """Whether this names a recognizer's output, and is not audio under a wrong suffix."""
    return inner_suffix(path) in LATTICE_SUFFIXES | TOKEN_SUFFIXES and not holds_audio(path)


def visible(folder: Path) -> list[Path]:
    """A folder's entries in order, less those that systems and archivers add."""
    return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))


def locate(written: str, folder: Path) -> Path:
    """The file that a manifest in `folder` names, on whichever system it was written."""
    # The `os.path` functions never raise, whatever text a cell holds.
    path = folder / os.path.expanduser(written)  # noqa: PTH111
    if "\\" in written and not os.path.exists(path):  # noqa: PTH110
        return folder / written.replace("\\", "/")
    return path


def locate_from_recipe(written: str, folder: Path) -> Path:
    """Kaldi's and Lhotse's paths are relative to where the recipe ran: usually further up."""
    for base in (folder, *folder.resolve().parents, Path()):
        if os.path.exists(path := locate(written, base)):  # noqa: PTH110
            return path
    return locate(written, folder)
