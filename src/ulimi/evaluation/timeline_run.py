"""Scoring a model's timelines, or another system's, against a reference."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ulimi.audio.excerpt import Excerpt
from ulimi.audio.files import find_files
from ulimi.errors import CorpusError
from ulimi.evaluation.grids import Grid
from ulimi.evaluation.references import Side, Timelines
from ulimi.evaluation.timelines import Tally, compare
from ulimi.frontends.gather import Progress
from ulimi.identifier import Identifier
from ulimi.languages import match
from ulimi.timeline.formats import recording_id, rttm_field
from ulimi.timeline.segmenter import segment
from ulimi.timeline.stretches import Timeline
from ulimi.units import Seconds

_COLUMNS = {
    "error_rate": "Error",
    "mislabelled": "Mislabelled",
    "missed": "Missed",
    "false_alarm": "False alarm",
}


@dataclass(frozen=True)
class TimelineRun:
    """A tally for each recording. One that failed, or that has no timeline, is all missed."""

    tallies: dict[str, Tally]
    notes: list[str]
    errors: list[str] = field(default_factory=list)

    @property
    def total(self) -> Tally:
        return sum(self.tallies.values(), Tally())

    def to_json(self) -> dict[str, Any]:
        each = {name: tally.to_json() for name, tally in self.tallies.items()}
        return self.total.to_json() | {"recordings": each, "notes": self.notes}

    def grid(self, title: str) -> Grid:
        rows = []
        for name, tally in [*self.tallies.items(), ("All", self.total)]:
            figures = tally.to_json()
            rates = ["-" if figures[k] is None else f"{100 * figures[k]:.1f} %" for k in _COLUMNS]
            boundary = figures["median_boundary_error"]
            switches = f"{tally.switches_found} / {len(tally.distances)}"
            rows.append([name, *rates, "-" if boundary is None else f"{boundary:.2f} s", switches])
        header = ["Recording", *_COLUMNS.values(), "Boundary", "Switches"]
        return Grid(title, header, rows, "The boundary error is a median. Switches: found / true.")


def score_timelines(reference: Timelines, found: Timelines, collar: Seconds = 0.0) -> TimelineRun:
    """Labels agree if they name one language, as `en` and `English` do."""
    if found and not found.keys() & reference.keys():
        raise CorpusError(
            f"the timelines are of other recordings or channels, such as {min(found).recording!r}, "
            f"than the reference, which has {min(reference).recording!r}"
        )
    notes = []
    if extra := found.keys() - reference.keys():
        notes.append(f"Not in the reference, and not scored: {_some(s.recording for s in extra)}.")
    labels = sorted(_labels(found))
    reference = _respelt(reference, labels)
    if labels and _labels(reference).isdisjoint(labels):
        notes.append(f"No label found is in the reference, which has {_some(_labels(reference))}.")
    tallies = {
        _name(side, reference): compare(stretches, found.get(side, []), collar)
        for side, stretches in reference.items()
    }
    return TimelineRun(tallies, notes)


def run_timelines(
    identifier: Identifier,
    reference: Timelines,
    audio: Path,
    collar: Seconds = 0.0,
    progress: Progress | None = None,
) -> TimelineRun:
    """Segment the recordings under `audio` that the reference names."""
    reference = _respelt(reference, identifier.model.languages)
    strange = _labels(reference) - set(identifier.languages)
    if strange and strange == _labels(reference):
        raise CorpusError(f"none of the reference's labels is a candidate: it has {_some(strange)}")
    paths = _find_audio(reference, audio)
    by_channel = defaultdict(list)
    for side in reference:
        by_channel[side.channel if _is_apart(side, reference) else None].append(side)
    found, errors = {}, []
    for channel, sides in by_channel.items():
        excerpts = (Excerpt(paths[side]) for side in sides)
        batch = identifier.batch_of(partial(segment, identifier), Timeline.failure, channel)
        answers = batch.run(excerpts)
        for side, (timeline,) in zip(sides, answers, strict=True):
            found[side] = list(timeline.stretches)
            errors += [timeline.error] if timeline.error else []
            if progress:
                progress("Segmenting", len(found), len(reference))
    notes = [f"Not candidates, so always mislabelled: {_some(strange)}."] if strange else []
    return replace(score_timelines(reference, found, collar), notes=notes, errors=errors)


def _find_audio(reference: Timelines, audio: Path) -> dict[Side, Path]:
    files = defaultdict(list)
    for path in [audio] if audio.is_file() else find_files(audio):
        for name in {recording_id(str(path)), rttm_field(path.name)}:
            files[name].append(path)
    for side in reference:
        if len(paths := files[side.recording]) != 1:
            how = f"is both {paths[0]} and {paths[1]}" if paths else "is not here; give --audio"
            raise CorpusError(f"{audio}: the recording {side.recording!r} {how}")
    return {side: files[side.recording][0] for side in reference}


def _is_apart(side: Side, reference: Timelines) -> bool:
    """A reference that names only the first channel means the whole recording."""
    return side.channel > 0 or any(Side(side.recording, n) in reference for n in range(1, 32))


def _name(side: Side, reference: Timelines) -> str:
    return side.recording + (f" (channel {side.channel})" if _is_apart(side, reference) else "")


def _labels(timelines: Timelines) -> set[str]:
    return {stretch.language for stretches in timelines.values() for stretch in stretches}


def _respelt(timelines: Timelines, labels: Sequence[str]) -> Timelines:
    fields = {rttm_field(label): label for label in labels}
    spelling = {
        label: match(label, labels) or fields.get(rttm_field(label), label)
        for label in _labels(timelines)
    }
    return {
        side: [replace(one, language=spelling[one.language]) for one in stretches]
        for side, stretches in timelines.items()
    }


def _some(names: Iterable[str]) -> str:
    ordered = sorted(set(names))
    return ", ".join(map(repr, ordered[:5])) + (", …" if len(ordered) > 5 else "")
