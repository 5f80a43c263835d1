"""Reading timelines from RTTM files and TextGrids."""

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ulimi.audio.files import find_files
from ulimi.corpus.textfiles import blame, numbered_lines, read_text
from ulimi.corpus.textgrid import read_tiers
from ulimi.errors import CorpusError
from ulimi.timeline.formats import recording_id
from ulimi.timeline.stretches import SUFFIXES, Stretch

_OTHER_TYPES = {
    *("SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"),
    *("FILLER", "EDIT", "IP", "SU", "CB", "A/P", "TURN"),
}
_TIERS = ("language", "languages", "lang")


class Side(NamedTuple):
    """A recording's name without its suffix, and a channel counted from 0."""

    recording: str
    channel: int = 0


Timelines = dict[Side, list[Stretch]]


def read_timelines(path: Path, tier: str | None = None) -> Timelines:
    """From one file, or from all the RTTM files and TextGrids under a folder."""
    found: Timelines = {}
    files = find_files(path, SUFFIXES) if path.is_dir() else [path]
    if not files:
        raise CorpusError(f"{path}: this folder holds no RTTM file or TextGrid")
    for file in files:
        more = _textgrid(file, tier) if file.suffix.lower() == ".textgrid" else _rttm(file)
        if both := found.keys() & more.keys():
            raise CorpusError(f"{file}: another file also describes {min(both).recording!r}")
        found |= more
    # A mark of no length has no time to score, but would count as a switch.
    return {side: [one for one in own if one.seconds > 0] for side, own in found.items()}


def _rttm(path: Path) -> Timelines:
    """The LANGUAGE lines if there are any, and otherwise the SPEAKER lines."""
    kinds: dict[str, Timelines] = {"LANGUAGE": defaultdict(list), "SPEAKER": defaultdict(list)}
    for number, line in numbered_lines(read_text(path)):
        kind, *fields = line.partition(";;")[0].lstrip("\ufeff").split() or ["#"]
        if kind.startswith("#") or kind.upper() in _OTHER_TYPES:
            continue
        with blame(path, number):
            if kind.upper() not in kinds or not 7 <= len(fields) <= 9:
                raise ValueError("expected SPEAKER FILE CHANNEL START DURATION <NA> <NA> LANGUAGE")
            recording, channel, start, seconds, _, _, language, *rest = fields
            if language == "<NA>" or (rest and not re.fullmatch(r"<NA>|[-+.\deE]+", rest[0], re.I)):
                raise ValueError("the eighth field is the language, with no space in it")
            begin = _seconds(start)
            stretch = Stretch(begin, begin + _seconds(seconds), language)
            kinds[kind.upper()][Side(recording, _channel(channel))].append(stretch)
    return kinds["LANGUAGE"] or kinds["SPEAKER"]


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < 1e9:
        raise ValueError(f"{text[:40]!r} is not a number of seconds, such as 12.5")
    return seconds


def _channel(text: str) -> int:
    """RTTM counts from 1, but tools also write 0 or <NA> for the only channel."""
    number = {"<NA>": "1", "A": "1", "B": "2"}.get(text.upper(), text)
    if not number.isdecimal():
        raise ValueError(f"{text[:40]!r} is not a channel's number")
    return max(0, int(number) - 1)


def _textgrid(path: Path, tier: str | None) -> Timelines:
    tiers = read_tiers(path)
    wanted = _TIERS if tier is None else (tier.casefold(),)
    names = [name for name in tiers if name.casefold() in wanted]
    if tier is None and not names:
        names = list(tiers)
    if len(names) != 1:
        have = ", ".join(map(repr, tiers)) or "none"
        raise CorpusError(f"{path}: name the languages' tier with --tier; it has {have}")
    name, channel = recording_id(str(path)), 0
    if side := re.fullmatch(r"(.+)\.channel(\d+)", name):
        name, channel = side[1], int(side[2])
    return {Side(name, channel): [Stretch(*interval) for interval in tiers[names[0]]]}
