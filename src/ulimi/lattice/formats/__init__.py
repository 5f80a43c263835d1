"""The files that recognizers write. `ulimi.lattice.formats.file` reads any of them."""

from pathlib import Path

LATTICE_SUFFIXES = frozenset({".slf", ".lat", ".ark", ".ctm", ".trn", ".tok"})
TOKEN_SUFFIXES = frozenset({".txt", ".tok", ".text", ".trn"})


def inner_suffix(path: Path) -> str:
    """The suffix in lower case, under any `.gz`. Kaldi's `text` and `lat.1.gz` are given one."""
    name = path.name.lower().removesuffix(".gz")
    if name == "text":
        return ".text"
    stem, _, last = name.rpartition(".")
    return ".ark" if last.isdigit() and stem.endswith(("lat", "ark")) else Path(name).suffix


def is_lattice_path(path: Path) -> bool:
    """Whether this names a recognizer's output and not audio. The file is not opened."""
    return inner_suffix(path) in LATTICE_SUFFIXES | TOKEN_SUFFIXES
