"""Options that several commands share."""

from collections.abc import Iterable
from typing import Annotated, Literal

import typer

from ulimi.errors import UsageError

MODEL_HELP = "tiny, base, small, turbo, or a model's folder."

Model = Annotated[str, typer.Option("--model", "-m", metavar="M", help=MODEL_HELP)]
Candidates = Annotated[
    str | None,
    typer.Option("--languages", "-l", metavar="a,b", help="Choose among these, by code or name."),
]
Prior = Annotated[
    list[str] | None,
    typer.Option(metavar="en=0.6", help="How likely a language is; the rest share what is left."),
]
Channel = Annotated[
    str | None, typer.Option(metavar="N|each", help="One channel, counted from 0, or each apart.")
]
Track = Annotated[int, typer.Option(min=0, help="The audio track, counted from 0.")]
Threshold = Annotated[
    float | None,
    typer.Option(
        help="Answer 'unknown' below this familiarity. It is about the share of the model's own "
        "languages' speech that is turned away."
    ),
]
ClosedSet = Annotated[bool, typer.Option("--closed-set", help="Never answer 'unknown'.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", help="Cores to use; all by default.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
]
Device = Annotated[str, typer.Option(help="cpu, or cuda with onnxruntime-gpu.")]


def threshold_of(threshold: float | None, closed_set: bool) -> float | None:
    if closed_set and threshold is not None:
        raise UsageError("--closed-set and --threshold contradict each other")
    return 0.0 if closed_set else threshold


def priors_of(texts: list[str]) -> dict[str, float]:
    given = pairs("--prior", (part for text in texts for part in text.split(",")))
    try:
        return {name: float(value) for name, value in given.items()}
    except ValueError as error:
        raise UsageError(f"--prior takes probabilities, as in en=0.6 ({error})") from error


def channel_of(text: str | None) -> int | Literal["each"] | None:
    if text is None:
        return None
    text = {"left": "0", "a": "0", "right": "1", "b": "1"}.get(text.lower(), text.lower())
    if text == "each":
        return "each"
    if not text.isdecimal():
        raise UsageError(f"--channel is a number from 0, left, right or each, not {text!r}")
    return int(text)


def pairs(option: str, texts: Iterable[str]) -> dict[str, str]:
    """`name=value` texts as a mapping."""
    found = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.rpartition("="))
        if not (name and equals):
            raise UsageError(f"{option} takes name=value, not {text!r}")
        if name in found:
            raise UsageError(f"{option} gives {name!r} twice")
        found[name] = value
    return found
