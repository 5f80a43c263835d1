"""Options that several commands share."""

from collections.abc import Iterable
from typing import Annotated

import typer

from ulimi.errors import UsageError

MODEL_HELP = "tiny, base, small, turbo, or a model's folder."

Model = Annotated[str, typer.Option("--model", "-m", metavar="M", help=MODEL_HELP)]
Candidates = Annotated[
    str | None,
    typer.Option("--languages", "-l", metavar="a,b", help="Choose among these, by code or name."),
]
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
