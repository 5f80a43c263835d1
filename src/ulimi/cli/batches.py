"""What the commands that answer many recordings share: their inputs, `--out` and the exit code."""

import json
import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Generic, Protocol, TypeVar

import typer

import ulimi
from ulimi.cli.progress import progress_bars
from ulimi.errors import UsageError

if TYPE_CHECKING:
    from ulimi.audio.inputs import AudioInput
    from ulimi.batch import Batch, Source

Paths = Annotated[
    list[str] | None,
    typer.Argument(metavar="PATH", help="Recordings, folders, or - for standard input."),
]
Listing = Annotated[
    str | None,
    typer.Option("--list", metavar="FILE", help="A file of paths, one on each line, or -."),
]
Out = Annotated[
    Path | None,
    typer.Option("--out", "-o", metavar="FILE", help="Write here, going on from any earlier run."),
]
Timeout = Annotated[
    float, typer.Option(metavar="SECONDS", help="When a decoder counts as hung; 0 for never.")
]

_log = logging.getLogger(__name__)


class Answer(Protocol):
    @property
    def error(self) -> str | None: ...


One = TypeVar("One", bound=Answer)
Form = TypeVar("Form", bound=StrEnum)


@dataclass(frozen=True)
class Layout(Generic[One]):
    """A format. `shows_errors` spares a terminal from seeing each error twice."""

    lines: Callable[[One], str]
    header: str = ""
    shows_errors: bool = False


def begin(
    paths: list[str] | None, listing: str | None, scheduler: str | None
) -> "list[AudioInput]":
    """The inputs. Call this before anything heavy is imported, as it starts the first worker."""
    from ulimi.workers import start_early

    paths = paths or []
    if not paths and listing is None:
        raise UsageError("give a PATH, or a list of them with --list")
    if [*paths, listing].count("-") > 1:
        raise UsageError("standard input can be read only once")
    if scheduler is None and paths != ["-"]:
        start_early()
    inputs: list[AudioInput] = [sys.stdin.buffer if path == "-" else path for path in paths]
    return inputs if listing is None else [*inputs, *_read_list(listing)]


def format_of(form: Form | None, out: Path | None, default: Form) -> Form:
    """What was asked for, or else what the name of `--out` implies."""
    implied = {f".{one.value}": one for one in type(default)}
    suffix = out.suffix.lower() if out else ""
    if not form and suffix not in (*implied, "", ".txt", ".log", ".out"):
        raise UsageError(f"{out}: end the name in {', '.join(implied)}, or give --format")
    return form or implied.get(suffix, default)


def names_of(inputs: "list[AudioInput]") -> list[str]:
    from ulimi.batch import excerpt_of, find_sources

    return [excerpt_of(source).name for source in find_sources(inputs)]


def check_distinct(inputs: "list[AudioInput]", form: str) -> None:
    """For the formats that know a recording by its name without folder or suffix."""
    from ulimi.timeline.formats import recording_id

    for name, count in Counter(map(recording_id, names_of(inputs))).most_common(1):
        if count > 1:
            raise UsageError(f"{form} cannot tell the {count} recordings {name!r} apart; use jsonl")


def run(
    identifier: "ulimi.Identifier",
    inputs: "list[AudioInput]",
    batch: "Batch[One]",
    layout: Layout[One],
    *,
    stage: str,
    track: int,
    settings: Mapping[str, object],
    out: Path | None,
    scheduler: str | None,
) -> None:
    """Write each input's answers as they come. `settings` is what else they depend on."""
    from ulimi.batch import can_travel, excerpt_of, find_sources
    from ulimi.resume import open_results

    if out and not all(can_travel(excerpt_of(one)) for one in inputs):
        raise UsageError("--out cannot tell one pipe from another; redirect the output instead")
    with ExitStack() as stack:
        stack.enter_context(ulimi.on_cluster(scheduler))
        sources = list(find_sources(inputs, track))
        header, failed, file = layout.header, False, None
        if out:
            whole = {"command": stage, "channel": batch.channel, "track": track, **settings}
            whole |= _settings_of(identifier)
            file, name = stack.enter_context(open_results(out, whole)), partial(_name, out=out)
            total, sources = len(sources), file.remaining(sources, name)
            if total > len(sources):
                _log.info("%s has %d of the %d inputs already.", out, total - len(sources), total)
            if failed := file.failures > 0:
                _log.error("Error: %d of them failed.", file.failures)
            header = "" if file.size else header

        progress = stack.enter_context(progress_bars()) or (lambda *_: None)
        progress(stage, 0, len(sources))
        answered = batch.run(excerpt_of(source, track=track) for source in sources)
        for done, answers in enumerate(answered, 1):
            text, header = header + "".join(map(layout.lines, answers)), ""
            errors = [one.error for one in answers if one.error]
            if file:
                file.append(name(sources[done - 1]), text, bool(errors))
            else:
                print(text, end="", flush=True)
            if out or not (layout.shows_errors and sys.stdout.isatty()):
                for error in errors:
                    _log.error("Error: %s", error)
            failed |= bool(errors)
            progress(stage, done, len(sources))
    raise typer.Exit(int(failed))


def _settings_of(identifier: "ulimi.Identifier") -> dict[str, object]:
    from ulimi.folder import fingerprint

    return {
        "version": ulimi.__version__,
        "model": fingerprint(identifier.model),
        "languages": identifier.languages,
        "prior": identifier.choice.log_prior.round(9).tolist(),
        "threshold": identifier.choice.threshold,
        "device": identifier.device,
    }


def _name(source: "Source", out: Path) -> str:
    """The same from whichever folder the command is run, and after moving the two together."""
    from ulimi.batch import excerpt_of

    excerpt = excerpt_of(source)
    return f"{os.path.relpath(str(excerpt.source), out.parent)}\0{excerpt.key or ''}"


def _read_list(listing: str) -> Iterator[str]:
    try:
        data = sys.stdin.buffer.read() if listing == "-" else Path(listing).read_bytes()
        # Old archives have names that are not UTF-8, and `find` lists them as they are.
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not text")
        raise UsageError(f"{listing}: the list cannot be read ({cause})") from error
    if "\0" in text:
        raise UsageError(f"{listing}: this is not text with a path on each line")
    if not text.strip():
        raise UsageError(f"{listing}: the list is empty")
    for line in text.replace("\r", "\n").split("\n"):
        # Spreadsheets and Windows put quotes around a path, but a name may have them too.
        if bare := line.strip().strip('"'):
            yield line if line == bare or os.path.lexists(line) else bare
