"""`ulimi languages`."""

import json
from enum import StrEnum
from typing import Annotated

import typer

import ulimi
from ulimi.cli import options
from ulimi.escaping import printable


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"


def languages(
    model: options.Model = "base",
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.text,
) -> None:
    """List a model's languages, and the speech that it was trained on for each."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from ulimi.cli.answers import duration
    from ulimi.languages import name_of

    loaded = ulimi.load(model).model
    in_whisper = {label for system in loaded.systems for label in system.pretrained}
    table = Table("Code", "Language", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Training speech", justify="right")
    if in_whisper:
        table.add_column("Whisper")
    for label in loaded.languages:
        seconds = loaded.provenance.seconds.get(label, 0.0)
        if form == Format.jsonl:
            row = {"language": label, "name": name_of(label), "speech_seconds": seconds}
            print(json.dumps(row | {"whisper": label in in_whisper}))
        else:
            cells = [label, name_of(label), duration(seconds) if seconds else "none"]
            cells += ["yes" if label in in_whisper else "no"] * bool(in_whisper)
            table.add_row(*(Text(printable(cell)) for cell in cells))
    if form == Format.text:
        Console().print(table)
