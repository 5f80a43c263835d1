"""What a `sph2pipe`, `sox` or `flac` command would output, worked out without running it."""

import re
import shlex
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import PurePath

from ulimi.corpus.manifests import parse_time
from ulimi.units import Seconds

_SOX_OPTIONS_WITH_VALUE = frozenset(
    {"-t", "-r", "-c", "-b", "-e", "-v", "-C"}
    | {"--type", "--rate", "--channels", "--bits", "--encoding", "--volume", "--endian"}
)
_SOX_HARMLESS_EFFECTS = frozenset({"rate", "channels", "dither", "gain", "norm", "vol"})
"""They change the level or the sample format, not what is said or when."""


@dataclass(frozen=True)
class Source:
    """A part of a file, named as the manifest wrote it."""

    file: str
    start: Seconds = 0.0
    end: Seconds | None = None
    channel: int | None = None

    def cut(self, start: Seconds, end: Seconds | None) -> "Source":
        """A part of this part: times count from its start."""
        ends = [self.end, None if end is None else round(self.start + end, 6)]
        last = min((time for time in ends if time is not None), default=None)
        return replace(self, start=round(self.start + start, 6), end=last)

    def on_channel(self, channel: int | None) -> "Source":
        """Once a channel is picked the sound is mono, and later choices change nothing."""
        return self if self.channel is not None else replace(self, channel=channel)


def parse_pipe(command: str) -> Source:
    """Raises `ValueError` for any command whose output is not simply a part of a file."""
    lexer = shlex.shlex(re.sub(r"2> */dev/null", "", command), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words = list(lexer)
    if any(re.fullmatch(r"[;&<>()|]{2,}|[;&<>()]|[$`].*", word) for word in words):
        raise _refusal("it uses the shell")
    source = None
    for is_bar, stage in groupby(words, key=lambda word: word == "|"):
        if is_bar:
            continue
        program, *arguments = stage
        name = PurePath(program).name
        if name == "sox":
            source = _sox(arguments, source)
        elif name == "sph2pipe" and source is None:
            source = _sph2pipe(arguments)
        elif name == "flac" and source is None:
            source = _flac(arguments)
        else:
            raise _refusal(f"it calls {name!r}")
    if source is None:
        raise _refusal("it is empty")
    return source


def _refusal(reason: str) -> ValueError:
    return ValueError(
        f"the command cannot be read as a file: {reason}. Commands are never run, and only plain "
        "sph2pipe, sox and flac ones are understood. Write its output to a file and name that."
    )


def _only_file(files: list[str]) -> str:
    if len(files) != 1 or files[0] == "-":
        raise _refusal("it does not read exactly one file")
    return files[0]


def _channel(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise _refusal(f"{text!r} is not one channel, counted from 1")
    return int(text) - 1


def _sph2pipe(arguments: list[str]) -> Source:
    """`sph2pipe [-f type] [-p|-u|-a] [-c channel] [-t start:end] file`"""
    files, values = [], {}
    words = iter(arguments)
    for word in words:
        if word[:2] in ("-f", "-c", "-t"):
            values[word[:2]] = word[2:] or next(words, "")
        elif not word.startswith("-"):
            files.append(word)
        elif word not in ("-p", "-u", "-a"):
            raise _refusal(f"it has the option {word}")
    start, _, end = values.get("-t", "").partition(":")
    channel = _channel(values["-c"]) if "-c" in values else None
    return Source(
        _only_file(files), parse_time(start or "0"), parse_time(end) if end else None, channel
    )


def _flac(arguments: list[str]) -> Source:
    """`flac -c -d -s [--skip=m:ss] [--until=[+]m:ss] file`"""
    files, values = [], {}
    words = iter(arguments)
    for word in words:
        option, _, value = word.partition("=")
        if option in ("--skip", "--until"):
            values[option] = value or next(words, "")
            if ":" not in values[option] or values[option].startswith("-"):
                raise _refusal(f"{option} counts samples, or from the end")
        elif not word.startswith("-"):
            files.append(word)
        elif not re.fullmatch(r"-[cdsfF]+|--(stdout|decode|(totally-)?silent|force)", word):
            raise _refusal(f"it has the option {word}")
    start, until = parse_time(values.get("--skip", "0")), values.get("--until")
    end = None if until is None else parse_time(until) + (start if until[0] == "+" else 0)
    return Source(_only_file(files), start, end)


def _sox(arguments: list[str], piped: Source | None) -> Source:
    """`sox [options] file [options] - [effect [argument]...]...`"""
    files: list[str] = []
    words = iter(arguments)
    for word in words:
        if word in _SOX_OPTIONS_WITH_VALUE:
            if next(words, "") == "raw" and not files:
                raise _refusal("its input has no header")
        elif word in ("-", "-p") or not word.startswith("-"):
            files.append(word)
            if len(files) == 2:
                break
    if len(files) < 2 or files[1] not in ("-", "-p", "/dev/stdout"):
        raise _refusal("it does not turn one file into standard output")
    source = piped if piped and files[0] in ("-", "-p") else Source(_only_file(files[:1]))
    effects: list[list[str]] = []
    for word in words:
        if word[:1].isalpha() or not effects:
            effects.append([])
        effects[-1].append(word)
    for effect, *values in effects:
        source = _sox_effect(source, effect, values)
    return source


def _sox_effect(source: Source, effect: str, values: list[str]) -> Source:
    if effect in _SOX_HARMLESS_EFFECTS or (effect == "remix" and values == ["-"]):
        return source
    if effect == "remix" and len(values) == 1:
        return source.on_channel(_channel(values[0]))
    if effect == "trim" and re.fullmatch(r"=?[\d:.]+( [=+]?[\d:.]+)?", " ".join(values)):
        start = parse_time(values[0].lstrip("="))
        if len(values) == 1:
            return source.cut(start, None)
        # The second position is a length, unless `=` makes it absolute.
        origin = 0.0 if values[1].startswith("=") else start
        return source.cut(start, origin + parse_time(values[1].lstrip("=")))
    raise _refusal(f"it has the effect {' '.join([effect, *values])!r}")
