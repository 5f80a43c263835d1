"""`ulimi transcribe`."""

import json
import logging
import sys
from dataclasses import replace
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ulimi
from ulimi.cli import options
from ulimi.errors import UsageError
from ulimi.escaping import printable

if TYPE_CHECKING:
    from ulimi.transcription import Transcription

_log = logging.getLogger(__name__)


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"
    ctm = "ctm"


def transcribe(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Recordings, folders, or - for standard input."),
    ],
    model: Annotated[
        str, typer.Option("--model", "-m", metavar="DIR", help="A model with the system hmm.")
    ],
    languages: options.Candidates = None,
    switch_cost: Annotated[
        float | None,
        typer.Option(metavar="COST", help="Let the language change, at this cost; try 120."),
    ] = None,
    channel: Annotated[int | None, typer.Option(min=0, help="One channel, counted from 0.")] = None,
    track: Annotated[int, typer.Option(min=0, help="The audio track, counted from 0.")] = 0,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.text,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
) -> None:
    """Tell the language of each recording, and its letters, phones or words."""
    from ulimi.audio.inputs import as_excerpt, expand_folders
    from ulimi.transcription import Transcriber

    if paths.count("-") > 1:
        raise UsageError("standard input can be read only once")
    identifier = ulimi.load(model, jobs=jobs, device=device).choosing(languages)
    inputs = expand_folders(sys.stdin.buffer if path == "-" else path for path in paths)
    excerpts = (replace(as_excerpt(audio, track=track), channel=channel) for audio in inputs)
    failed = False
    for found in Transcriber(identifier, switch_cost).transcribe_many(excerpts):
        if form == Format.jsonl:
            print(json.dumps(found.to_json()), flush=True)
        elif not found.error:
            print(_ctm(found, channel or 0) if form == Format.ctm else _line(found), flush=True)
        if found.error:
            failed = True
            _log.error("Error: %s", found.error)
    raise typer.Exit(int(failed))


def _line(found: "Transcription") -> str:
    runs = groupby(found.tokens, lambda token: token.language)
    said = " ".join(f"[{name}] {' '.join(t.token for t in tokens)}" for name, tokens in runs)
    return printable(f"{found.path}: {said or 'no speech'}")


def _ctm(found: "Transcription", channel: int) -> str:
    """NIST's format has no column for the language, so a comment gives it."""
    name, lines = "_".join(Path(found.path).stem.split()), []
    for language, tokens in groupby(found.tokens, lambda token: token.language):
        lines.append(f";; {name} {language}")
        lines += [
            f"{name} {channel + 1} {t.start:.3f} {t.end - t.start:.3f} {t.token}" for t in tokens
        ]
    return printable("\n".join(lines or [f";; {name} no speech"]))
