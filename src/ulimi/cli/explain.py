"""`ulimi explain`."""

from pathlib import Path
from typing import Annotated

import typer

import ulimi
from ulimi.errors import InputError, UsageError
from ulimi.escaping import printable


def explain(
    model: Annotated[
        str, typer.Option("--model", "-m", metavar="DIR", help="A model with an n-gram system.")
    ],
    path: Annotated[
        Path | None, typer.Argument(metavar="[PATH]", help="A recording or a lattice.")
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="By default each one, or the answer for PATH.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many n-grams for each system.")] = 10,
    key: Annotated[str | None, typer.Option(help="One entry of an archive.")] = None,
) -> None:
    """List the n-grams that weigh most for each language, or for one decision."""
    from ulimi.audio.excerpt import Excerpt
    from ulimi.frontends.recording import Listening, Recording
    from ulimi.languages import resolve
    from ulimi.systems.phonotactic.base import NgramSystem

    identifier = ulimi.load(model)
    systems = [system for system in identifier.model.systems if isinstance(system, NgramSystem)]
    if not systems:
        raise UsageError(f"{model} has no n-grams: they are in word-svm, phone-svm, prlm and pprlm")
    languages = identifier.languages
    if language is not None:
        languages = (resolve(language, languages),)
    clips = []
    if path is not None:
        clips = Recording(Excerpt(path, key=key), Listening()).clips(identifier.model.frontends)
        if not clips:
            raise InputError(f"{path}: no speech")
        if language is None:
            languages = (identifier.decide(str(path), clips)[0].ranking[0].language,)

    print("language", "system", "tokenizer", "ngram", "weight", sep="\t")
    for label in languages:
        for system in systems:
            for reason in (
                system.explain(clips, label, top) if clips else system.typical_of(label, top)
            ):
                cells = label, system.name, reason.tokenizer, reason.ngram, f"{reason.weight:.4g}"
                print(*map(printable, cells), sep="\t")
