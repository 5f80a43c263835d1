"""Checking where a report or scores will go, so that a slip of the hand costs no other file."""

import csv
from collections.abc import Sequence
from pathlib import Path

from ulimi.corpus.manifests import find_fields
from ulimi.corpus.tables import column_name
from ulimi.errors import UsageError


def check_outputs(inputs: Sequence[Path], report: Path | None, export: Path | None) -> None:
    """An existing file may be replaced only if it is empty, or an earlier output of its kind."""
    if report and export and _same(report, export):
        raise UsageError(f"{report}: --report and --export-scores need a file each")
    for output, is_earlier in ((report, _is_report), (export, _is_export)):
        if output is None:
            continue
        if not output.parent.is_dir() or output.is_dir():
            raise UsageError(f"{output}: not a file in a folder that exists")
        if any(_same(output, path) for path in inputs):
            raise UsageError(f"{output}: this would overwrite an input")
        if output.is_file() and output.stat().st_size and not is_earlier(output):
            raise UsageError(f"{output}: this would overwrite a file of another kind")


def _same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    # The file system may not tell cases apart.
    return str(one.resolve()).casefold() == str(other.resolve()).casefold()


def _is_report(path: Path) -> bool:
    from ulimi.evaluation.report import OPENING

    with path.open("rb") as file:
        return file.read(2 * len(OPENING)).replace(b"\r", b"").startswith(OPENING.encode())


def _is_export(path: Path) -> bool:
    """A key also begins with `segmentid`, so every score must be as Python writes a float."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            if file.read(len("segmentid\t")) != "segmentid\t":
                return False
            rows = csv.reader(file, delimiter="\t")
            languages = next(rows, [])
            # `id` is also Indonesian.
            if set(find_fields([column_name(name) for name in languages])) - {"id"}:
                return False
            widths = {len(row) - 1 if _are_floats(row[1:]) else -1 for row in rows}
            return widths == {len(languages)}
    except (ValueError, csv.Error):
        return False


def _are_floats(cells: list[str]) -> bool:
    return all(repr(float(cell)) == cell for cell in cells)
