"""CSV, TSV and JSON Lines tables, as spreadsheets save them and people type them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from ulimi.corpus.textfiles import holds_json, json_records, numbered_lines
from ulimi.errors import CorpusError

Row: TypeAlias = tuple[int, list[str]]
"""A line number, and that line's cells."""

_DELIMITERS = "\t,;| "
_LINES_ABOVE_HEADER = 30
_MAX_JSON_KEYS = 2000
MAX_CELLS = 100_000_000
"""Short rows are filled out to the header's width, so a small file can make a vast table."""
_COMMA_NUMBER = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?\d{1,3}([., '])\d{3}(\1\d{3})*(?!\1)[.,]\d+")


def column_name(header: str) -> str:
    """A header in lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", header.strip().lower())


@dataclass(frozen=True)
class Table:
    """Rows of trimmed cells, each row as long as the header."""

    path: Path
    header: list[str]
    rows: list[Row]
    delimiter: str = ""

    @cached_property
    def names(self) -> list[str]:
        return [column_name(cell) for cell in self.header]

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return any(
            "," in cell and _COMMA_NUMBER.fullmatch(cell) and not _THOUSANDS.fullmatch(cell)
            for _, cells in self.rows
            for cell in cells
        )

    def with_decimal_point(self, cell: str) -> str:
        """The cell, with a point for its comma if that is surely a number's decimal mark."""
        if _COMMA_NUMBER.fullmatch(cell) and (self.delimiter == ";" or self._has_decimal_commas):
            return cell.replace(",", ".")
        return cell

    def number(self, cell: str) -> float:
        """The cell's value. Raises `ValueError` where it could be read in two ways."""
        if "," not in cell and self.delimiter != ";":
            with suppress(ValueError):
                return float(cell)
        text = cell.replace("−", "-").replace("\xa0", " ").replace("\u202f", " ")
        if grouped := _GROUPED.fullmatch(text):
            return float(text.replace(grouped[1], "").replace(",", "."))
        foreign_mark = "," in self.with_decimal_point(text) or (
            "." in text and self.delimiter == ";" and self._has_decimal_commas
        )
        if foreign_mark and _THOUSANDS.fullmatch(text):
            raise ValueError(
                f"{cell!r} may have a decimal mark or a thousands separator. "
                "Use one decimal mark throughout, and no thousands separators."
            )
        try:
            return float(self.with_decimal_point(text))
        except ValueError:
            raise ValueError(f"{cell!r} is not a number") from None


def parse_table(path: Path, text: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table under the first line whose column names `is_header` accepts, if there is one."""
    if holds_json(text):
        table = _json_table(path, text)
        return table if is_header(table.names) else None
    for number, line in islice(numbered_lines(text), _LINES_ABOVE_HEADER):
        for delimiter in _DELIMITERS:
            if delimiter not in line or len(line) > csv.field_size_limit():
                continue
            # Words in a title are no header, so spaces only divide the very first line.
            if delimiter == " " and (number > 1 or any(d in line for d in _DELIMITERS[:-1])):
                continue
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if is_header([column_name(cell) for cell in cells]):
                return _delimited_table(path, text, delimiter, number)
    return None


def _delimited_table(path: Path, text: str, delimiter: str, header_line: int) -> Table:
    body = text.split("\n", header_line - 1)[-1]
    (_, header), *records = _split_rows(path, body, delimiter, header_line)
    _check_cells(path, len(records), len(header))
    header[0] = header[0].lstrip("# ")
    for name, count in Counter(column_name(cell) for cell in header if cell).items():
        if count > 1:
            raise CorpusError(f"{path}, line {header_line}: {count} columns are named {name!r}")
    rows = []
    for line, cells in records:
        is_comment = bool(cells) and cells[0].startswith("#") and not any(cells[1:])
        # Tables joined end to end repeat their header.
        if not any(cells) or is_comment or cells == header:
            continue
        if any(cells[len(header) :]):
            raise CorpusError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} headers. "
                f"Put a cell that contains {delimiter!r} in double quotes."
            )
        rows.append((line, cells[: len(header)] + [""] * (len(header) - len(cells))))
    # A sheet's empty margins are saved as columns.
    used = [i for i, name in enumerate(header) if name or any(cells[i] for _, cells in rows)]
    if len(used) < len(header):
        header = [header[i] for i in used]
        rows = [(line, [cells[i] for i in used]) for line, cells in rows]
    return Table(path, header, rows, delimiter)


def _check_cells(path: Path, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise CorpusError(
            f"{path}: {rows:,} rows of {columns:,} are over the limit of {MAX_CELLS:,} cells"
        )


def _split_rows(path: Path, body: str, delimiter: str, first_line: int) -> list[Row]:
    """Split with CSV quoting, unless it is a TSV whose quotation marks are part of its text."""
    try:
        rows = list(_quoted_rows(path, body, delimiter, first_line))
    except CorpusError:
        # Strict parsing catches an unclosed quote, but also mere spaces after a closing one.
        tidied = re.sub(f'" +(?=[{delimiter}\n]|$)', '"', body)
        if tidied != body and delimiter != " ":
            with suppress(CorpusError):
                return list(_quoted_rows(path, tidied, delimiter, first_line))
        if delimiter != "\t":
            raise
    else:
        swallowed = (cell for _, cells in rows for cell in cells if "\n" in cell and "\t" in cell)
        if delimiter != "\t" or not any(swallowed):
            return rows
    return [(n + first_line - 1, tab_cells(line)) for n, line in numbered_lines(body)]


def _quoted_rows(path: Path, body: str, delimiter: str, first_line: int) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            yield line, [_trim(cell) for cell in cells]
            line = first_line + reader.line_num
    except csv.Error as error:
        raise CorpusError(
            f"{path}, line {line}: a quotation mark is unclosed or misplaced ({error})"
        ) from error


def tab_cells(line: str) -> list[str]:
    """The cells of a TSV line that uses no quoting."""
    return [_trim(cell) for cell in line.split("\t")]


def _trim(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b\0")


def _json_table(path: Path, text: str) -> Table:
    header: dict[str, str] = {}
    records = []
    for line, record in json_records(path, text):
        records.append((line, {column_name(key): value for key, value in record.items()}))
        for key in record:
            header.setdefault(column_name(key), key.strip())
        if len(header) > _MAX_JSON_KEYS:
            raise CorpusError(f"{path}, line {line}: more than {_MAX_JSON_KEYS} different keys")
    _check_cells(path, len(records), len(header))
    rows = [(line, [cell_text(record.get(name)) for name in header]) for line, record in records]
    return Table(path, list(header.values()), [row for row in rows if any(row[1])])


def cell_text(value: Any) -> str:
    """A JSON value as a table would hold it."""
    if isinstance(value, dict) and "path" in value:  # Hugging Face's audio column
        value = value["path"]
    if value is None or value != value:  # pandas writes NaN for a missing value
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return _trim(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
