"""Lhotse manifests: cuts, or supervisions with their recordings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from ulimi.corpus.manifests import parse_time
from ulimi.corpus.paths import (
    ALL_SPLIT_NAMES,
    Split,
    best_split_name,
    locate_from_recipe,
    visible,
)
from ulimi.corpus.pipes import Source, parse_pipe
from ulimi.corpus.tables import cell_text, column_name
from ulimi.corpus.textfiles import blame, holds_json, json_records, read_text
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError
from ulimi.units import Seconds

Record: TypeAlias = dict[str, Any]

_HARMLESS_TRANSFORMS = ("Resample", "Volume", "LoudnessNormalization")


def manifests_in(folder: Path, split: Split) -> list[Path]:
    """The folder's cuts, or else its supervisions. If their names tell splits, only one split."""
    files = [p for p in visible(folder) if re.search(r"\.jsonl?(\.gz)?$", p.name)]
    names = {path: set(re.split(r"[._-]", path.name.lower())) for path in files}
    for kind in ("cuts", "supervisions"):
        words = {path: parts for path, parts in names.items() if kind in parts}
        if not words:
            continue
        present = ALL_SPLIT_NAMES & set().union(*words.values())
        chosen = best_split_name(present, split)
        if present and chosen is None:
            raise CorpusError(f"{folder}: no {kind} for {split}. Name the manifest to read.")
        return [path for path in words if chosen is None or chosen in words[path]]
    return []


def read_lhotse(path: Path, text: str) -> list[Utterance] | None:
    """An utterance for each supervision, or None if the text is not a Lhotse manifest."""
    if not holds_json(text):
        return None
    _, first = next(json_records(path, text))
    if "supervisions" in first or str(first.get("type")).endswith("Cut"):
        return _read_cuts(path, text)
    if "sources" in first and "sampling_rate" in first:
        return _read_pair(path, _partner(path, "recordings", "supervisions"))
    if {"recording_id", "duration"} <= set(first) and "path" not in first:
        return _read_pair(_partner(path, "supervisions", "recordings"), path)
    return None


def _partner(path: Path, kind: str, other: str) -> Path:
    name = path.name.replace(kind, other)
    if kind in path.name:
        for candidate in (name, name.removesuffix(".gz"), f"{name}.gz"):
            if path.with_name(candidate).exists():
                return path.with_name(candidate)
    raise CorpusError(
        f"{path}: these Lhotse {kind} need their {other} in the same folder, under a name "
        f"that has {other!r} in place of {kind!r}"
    )


@contextmanager
def _record(path: Path, line: int) -> Iterator[None]:
    with blame(path, line):
        try:
            yield
        except KeyError as error:
            raise ValueError(f"the field {error} is missing") from error
        except (TypeError, AttributeError, OverflowError) as error:
            raise ValueError(f"a field has the wrong type ({error})") from error


def _read_cuts(path: Path, text: str) -> list[Utterance]:
    utterances = []
    for line, cut in json_records(path, text):
        with _record(path, line):
            if cut.get("type") in ("MixedCut", "PaddingCut"):
                raise ValueError(f"a {cut['type']} is not a part of one file. Save its audio.")
            offset, length = _times(cut)
            for supervision in cut["supervisions"]:
                # A supervision's times count from its cut, and may reach past either end.
                start, end = _span(supervision)
                span = offset + max(start, 0), offset + min(end, length)
                fields = {"channel": cut.get("channel", 0), **supervision}
                utterances.append(_utterance(fields, cut["recording"], span, path.parent))
    return utterances


def _read_pair(recordings_path: Path, path: Path) -> list[Utterance]:
    recordings = {}
    for line, recording in json_records(recordings_path, read_text(recordings_path)):
        with _record(recordings_path, line):
            recordings[recording["id"]] = recording
    utterances = []
    for line, supervision in json_records(path, read_text(path)):
        with _record(path, line):
            name = supervision["recording_id"]
            if name not in recordings:
                raise ValueError(f"the recording {name!r} is not in {recordings_path.name}")
            span = _span(supervision)
            utterances.append(_utterance(supervision, recordings[name], span, path.parent))
    return utterances


def _span(supervision: Record) -> tuple[Seconds, Seconds]:
    start, duration = _times(supervision)
    return start, start + duration


def _times(record: Record) -> tuple[Seconds, Seconds]:
    return parse_time(str(record["start"])), parse_time(str(record["duration"]))


def _utterance(
    supervision: Record, recording: Record, span: tuple[Seconds, Seconds], folder: Path
) -> Utterance:
    language = cell_text(supervision.get("language"))
    if not language:
        raise ValueError(f"the supervision {supervision['id']!r} has no language")
    source = _source(recording, supervision.get("channel", 0)).cut(*span)
    others = {"gender": supervision.get("gender"), **(supervision.get("custom") or {})}
    return Utterance(
        locate_from_recipe(source.file, folder),
        language,
        speaker=cell_text(supervision.get("speaker")) or None,
        text=cell_text(supervision.get("text")) or None,
        start=source.start,
        end=source.end,
        channel=source.channel,
        id=cell_text(supervision["id"]),
        columns={column_name(k): cell_text(v) for k, v in others.items() if v is not None},
    )


def _source(recording: Record, channel: int | list[int]) -> Source:
    """The file that holds the recording's channel. Several channels are heard together."""
    for transform in recording.get("transforms") or []:
        if transform["name"] not in _HARMLESS_TRANSFORMS:
            raise ValueError(
                f"the transform {transform['name']} cannot be applied. Save its audio."
            )
    wanted = channel if isinstance(channel, list) else [channel]
    entry = next((s for s in recording["sources"] if set(wanted) <= set(s["channels"])), None)
    if entry is None:
        raise ValueError(f"no one source of {recording['id']!r} has channel {channel}")
    if entry["type"] not in ("file", "command"):
        raise ValueError(f"a source of type {entry['type']!r} cannot be read. Save it as a file.")
    written = cell_text(entry["source"])
    source = parse_pipe(written) if entry["type"] == "command" else Source(written)
    if len(wanted) == 1 and len(entry["channels"]) > 1:
        return source.on_channel(entry["channels"].index(wanted[0]))
    return source
