"""A table with a row for each utterance."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from ulimi.corpus.paths import is_lattice, locate
from ulimi.corpus.tables import Table, parse_table
from ulimi.corpus.textfiles import blame, numbered_lines
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError
from ulimi.units import NO_TIME, Seconds

_SYNONYMS = {
    "path": "path filepath audiopath audiofilepath audiofile audio wav wavpath wavfile "
    "wavfilename filename file clip recording lattice",
    "language": "language lang languagecode langcode languageid langid label locale dialect class",
    "speaker": "speaker speakerid spk spkid spkr clientid talker speakername",
    "text": "text transcript transcription sentence",
    "start": "start starttime begin offset",
    "end": "end endtime stop",
    "channel": "channel chan",
    "id": "segmentid segid utteranceid uttid id utt utterance segment",
}
"""Each field's headers, without their spaces and underscores. The earliest in the list wins."""
_UNITS = re.compile(r"_?[(\[](s|secs?|seconds)[)\]]$|_(s|secs?|seconds)$")
_MILLISECONDS = re.compile(r"(start|begin|end|stop|offset)_?(time)?_?[(\[]?(ms|msec)[)\]]?")
_CHANNELS = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}
_NOT_GIVEN = frozenset({"", "-", "n/a", "#n/a", "na", "nan", "null", "none"})


def find_fields(names: list[str]) -> dict[str, str]:
    """The column that holds each field of an utterance, for the fields that have one."""
    compact = {_UNITS.sub("", name).replace("_", ""): name for name in names}
    found = {}
    for field, synonyms in _SYNONYMS.items():
        if synonym := next((s for s in synonyms.split() if s in compact), None):
            found[field] = compact[synonym]
    return found


def read_manifest(path: Path, text: str) -> list[Utterance]:
    table = parse_table(path, text, lambda names: {"path", "language"} <= set(find_fields(names)))
    if table is None:
        _, first = next(numbered_lines(text), (0, ""))
        found = f"It begins {first[:80]!r}." if first else "The file is empty."
        raise CorpusError(f"{path}: no header with a 'path' and a 'language' column. {found}")
    return table_utterances(table)


def table_utterances(table: Table) -> list[Utterance]:
    for name in filter(_MILLISECONDS.fullmatch, table.names):
        raise CorpusError(f"{table.path}: give {name!r} in seconds, as 'start' or 'end'")
    utterances = []
    for line, fields, others in labelled_rows(table):
        with blame(table.path, line):
            utterances.append(_utterance(table, fields, others))
    return utterances


def labelled_rows(table: Table) -> Iterator[tuple[int, dict[str, str], dict[str, str]]]:
    """Each row's line, its cells by field, and its other cells by column."""
    columns = find_fields(table.names)
    for line, cells in table.rows:
        row = dict(zip(table.names, cells, strict=True))
        fields = {field: row.pop(name) for field, name in columns.items()}
        if not fields["language"]:
            first = next(filter(None, cells))
            raise CorpusError(f"{table.path}, line {line}: the row {first!r} has no language")
        for field in ("speaker", "start", "end", "channel"):
            if fields.get(field, "").lower() in _NOT_GIVEN:
                fields.pop(field, None)
        yield line, fields, {k: table.with_decimal_point(v) for k, v in row.items() if k}


def _utterance(table: Table, fields: dict[str, str], others: dict[str, str]) -> Utterance:
    written = fields["path"] or others.pop("lattice", "")
    if not written:
        raise ValueError("the path is empty")
    path = locate(written, table.path.parent)
    key = (others.pop("key", "") or None) if is_lattice(path) else None
    start = _seconds(table, fields["start"]) if "start" in fields else 0.0
    end = _seconds(table, fields["end"]) if "end" in fields else None
    # Without a start, a duration only describes the file.
    if end is None and "start" in fields and others.get("duration"):
        end = round(start + _seconds(table, others["duration"]), 6)
    channel = _channel(fields["channel"]) if "channel" in fields else None
    name = key or written.replace("\\", "/")
    if start or end is not None:
        name += f"@{start:.10g}-" + ("" if end is None else f"{end:.10g}")
    if channel is not None:
        name += f":{channel}"
    return Utterance(
        path,
        fields["language"],
        speaker=fields.get("speaker"),
        text=fields.get("text") or None,
        start=start,
        end=end,
        channel=channel,
        id=fields.get("id") or name,
        key=key,
        columns=others,
    )


def _seconds(table: Table, cell: str) -> Seconds:
    return parse_time(cell.replace(",", ".") if ":" in cell else str(table.number(cell)))


def parse_time(text: str) -> Seconds:
    """Seconds from `83.5`, `1:23.5` or `0:01:23.5`."""
    try:
        seconds = sum(float(part) * 60.0**i for i, part in enumerate(text.split(":", 2)[::-1]))
    except ValueError:
        seconds = math.nan
    if not abs(seconds) < NO_TIME:
        raise ValueError(f"{text!r} is not a time in seconds")
    return seconds


def _channel(cell: str) -> int:
    if cell.lower() in _CHANNELS:
        return _CHANNELS[cell.lower()]
    if number := re.fullmatch(r"(\d+)([.,]0+)?", cell):
        return int(number[1])
    raise ValueError(f"{cell!r} is not a channel. Count from 0, or write A or B.")
