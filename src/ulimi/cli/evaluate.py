"""`ulimi evaluate`."""

import json
import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ulimi
from ulimi.cli import options
from ulimi.cli.progress import progress_bars
from ulimi.errors import UsageError

if TYPE_CHECKING:
    from ulimi.evaluation.run import Run

_log = logging.getLogger(__name__)


class Format(StrEnum):
    text = "text"
    json = "json"


def evaluate(
    corpus: Annotated[Path, typer.Argument(help="A labelled corpus, or the key for --scores.")],
    model: Annotated[
        list[str] | None,
        typer.Option(
            "--model", "-m", metavar="M", help=f"{options.MODEL_HELP} Several are compared."
        ),
    ] = None,
    scores: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Measure a score file, not a model.")
    ] = None,
    languages: options.Candidates = None,
    only: Annotated[
        str | None, typer.Option(metavar="a,b", help="Keep only the clips in these languages.")
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Break the results down by this too.")
    ] = None,
    threshold: options.Threshold = None,
    closed_set: options.ClosedSet = False,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.text,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report.")
    ] = None,
    export_scores: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the scores in NIST's layout.")
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
) -> None:
    """Measure accuracy, NIST's costs and calibration."""
    from ulimi.corpus.selection import select
    from ulimi.evaluation.breakdown import check_columns
    from ulimi.evaluation.run import run

    if model and scores:
        raise UsageError("give --model or --scores, not both; --export-scores saves a model's")
    if export_scores and len(model or scores or []) > 1:
        raise UsageError("--export-scores takes the scores of one system")
    _check_outputs(corpus, scores or [], report, export_scores)
    by = by or []
    if scores:
        runs = {str(path): _read_scores(corpus, path, languages, only) for path in scores}
    else:
        threshold = options.threshold_of(threshold, closed_set)
        identifiers = {
            name: ulimi.load(name, jobs=jobs, device=device).choosing(languages, None, threshold)
            for name in model or ["base"]
        }
        utterances = select(corpus, "test", only)
        check_columns(by, [u.columns for u in utterances], [u.speaker for u in utterances], True)
        with ulimi.on_cluster(scheduler), progress_bars() as progress:
            runs = {name: run(one, utterances, progress) for name, one in identifiers.items()}
    _write(runs, by, form, report, export_scores)


def _check_outputs(
    corpus: Path, scores: list[Path], report: Path | None, export: Path | None
) -> None:
    """Before the long work, and so that a slip of the hand costs no corpus."""
    inputs = {path.resolve() for path in (corpus, *scores)}
    for output, opening in ((report, b"<!doctype html"), (export, b"segmentid\t")):
        if output is None:
            continue
        if not output.parent.is_dir() or output.is_dir():
            raise UsageError(f"{output}: not a file in a folder that exists")
        if output.is_file():
            with output.open("rb") as file:
                start = file.read(len(opening)).lower()
            if output.resolve() in inputs or not opening.startswith(start):
                raise UsageError(
                    f"{output}: this would overwrite a file of another kind, or an input"
                )


def _read_scores(key: Path, path: Path, languages: str | None, only: str | None) -> "Run":
    from ulimi.evaluation.run import Run
    from ulimi.evaluation.scorefiles import read_trials
    from ulimi.languages import resolve_all

    trials = read_trials(key, path)
    if only is not None:
        trials = trials.only(resolve_all(only, sorted(set(trials.labels)), "the key"))
    if languages is not None:
        trials = trials.among(resolve_all(languages, trials.languages, str(path)))
    return Run(trials, [], [])


def _write(
    runs: dict[str, "Run"], by: list[str], form: Format, report: Path | None, export: Path | None
) -> None:
    from ulimi.evaluation.scorefiles import write_scores
    from ulimi.evaluation.summary import summarise

    systems = {name: found.trials for name, found in runs.items()}
    notes = [
        f"{name}: {note}" if len(runs) > 1 else note
        for name, found in runs.items()
        for note in found.notes
    ]
    errors = list(dict.fromkeys(error for found in runs.values() for error in found.errors))
    if form == Format.json:
        documents = {name: summarise(trials, by).to_json() for name, trials in systems.items()}
        for name, document in documents.items():
            document["notes"] = runs[name].notes + document["notes"]
        first, *others = documents.values()
        print(json.dumps(first | {"systems": documents} if others else first))
        for note in notes:
            _log.warning("%s", note)
    else:
        from rich.console import Console

        from ulimi.evaluation.text import render

        Console().print(render(systems, by, notes))
    if report:
        from ulimi.evaluation.report import write_report

        write_report(report, systems, by, notes)
    if export:
        write_scores(export, next(iter(systems.values())))
    for error in errors:
        _log.error("Error: %s", error)
    raise typer.Exit(1 if errors else 0)
