"""`ulimi evaluate`."""

import json
import logging
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import ulimi
from ulimi.cli import options
from ulimi.cli.progress import progress_bars
from ulimi.errors import CorpusError, UsageError
from ulimi.timeline.stretches import SUFFIXES

if TYPE_CHECKING:
    from ulimi.evaluation.run import Run
    from ulimi.evaluation.timeline_run import TimelineRun

_log = logging.getLogger(__name__)


class Format(StrEnum):
    text = "text"
    json = "json"


def _timelines(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Timelines")


def evaluate(
    corpus: Annotated[
        Path,
        typer.Argument(help="A labelled corpus, the key for --scores, or RTTM or TextGrid files."),
    ],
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
    audio: Annotated[
        Path | None, _timelines("DIR", "The recordings; beside the reference.")
    ] = None,
    found: Annotated[list[Path] | None, _timelines("PATH", "Measure these, not a model.")] = None,
    tier: Annotated[str | None, _timelines("NAME", "The reference's tier of languages.")] = None,
    collar: Annotated[float | None, _timelines("SECONDS", "Not scored at each true edge.")] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
) -> None:
    """Measure accuracy, NIST's costs and calibration, or the errors of timelines."""
    from ulimi.corpus.selection import select
    from ulimi.evaluation.breakdown import check_columns
    from ulimi.evaluation.outputs import check_outputs
    from ulimi.evaluation.run import run

    def identifiers(threshold: float | None = None) -> "dict[str, ulimi.Identifier]":
        return {
            name: ulimi.load(name, jobs=jobs, device=device).choosing(languages, None, threshold)
            for name in model or ["base"]
        }

    if audio or found or tier or collar is not None or _holds_timelines(corpus):
        from ulimi.evaluation.references import read_timelines
        from ulimi.evaluation.timeline_run import run_timelines, score_timelines

        if scores or only or by or report or export_scores or threshold is not None:
            raise UsageError(
                "--scores, --only, --by, --threshold, --report and --export-scores are for clips, "
                "not for timelines"
            )
        if found and (model or languages or audio):
            raise UsageError(
                "--found runs no model, so it takes no --model, --languages or --audio"
            )
        if not 0 <= (collar := collar or 0.0) < 1e9:
            raise UsageError(f"the collar is a number of seconds, not {collar:g}")
        if not any((reference := read_timelines(corpus, tier)).values()):
            raise CorpusError(f"{corpus}: the reference holds no stretch of speech")
        audio = audio or (corpus if corpus.is_dir() else corpus.parent)
        scored = {
            str(p): score_timelines(reference, read_timelines(p), collar) for p in found or []
        }
        with ulimi.on_cluster(scheduler), progress_bars() as progress:
            for name, one in ({} if found else identifiers()).items():
                scored[name] = run_timelines(one, reference, audio, collar, progress)
        return _write_timelines(scored, form)

    if model and scores:
        raise UsageError("give --model or --scores, not both; --export-scores saves a model's")
    if export_scores and len(model or scores or []) > 1:
        raise UsageError("--export-scores takes the scores of one system")
    check_outputs([corpus, *(scores or [])], report, export_scores)
    by = by or []
    if scores:
        runs = {str(path): _read_scores(corpus, path, languages, only) for path in scores}
    else:
        models = identifiers(options.threshold_of(threshold, closed_set))
        utterances = select(corpus, "test", only)
        check_columns(by, [u.columns for u in utterances], [u.speaker for u in utterances], True)
        with ulimi.on_cluster(scheduler), progress_bars() as progress:
            runs = {name: run(one, utterances, progress) for name, one in models.items()}
    _write(runs, by, form, report, export_scores)


def _holds_timelines(path: Path) -> bool:
    """A corpus's folder may hold TextGrids too, but beside `wav.scp` or in folders of its own."""
    if not path.is_dir():
        return path.suffix.lower() in SUFFIXES
    found = any(file.suffix.lower() in SUFFIXES for file in path.iterdir())
    return found and not (path / "wav.scp").exists()


def _write_timelines(runs: dict[str, "TimelineRun"], form: Format) -> None:
    if form == Format.json:
        _print_json({name: one.to_json() for name, one in runs.items()})
    else:
        from rich.console import Console

        from ulimi.evaluation.text import draw

        Console().print(*(draw(one.grid(name)) for name, one in runs.items()))
    for note in dict.fromkeys(note for one in runs.values() for note in one.notes):
        _log.warning("%s", note)
    _finish(error for one in runs.values() for error in one.errors)


def _print_json(documents: dict[str, dict[str, Any]]) -> None:
    first, *others = documents.values()
    print(json.dumps(first | {"systems": documents} if others else first))


def _finish(errors: Iterable[str]) -> None:
    distinct = dict.fromkeys(errors)
    for error in distinct:
        _log.error("Error: %s", error)
    raise typer.Exit(1 if distinct else 0)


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
    if form == Format.json:
        documents = {name: summarise(trials, by).to_json() for name, trials in systems.items()}
        for name, document in documents.items():
            document["notes"] = runs[name].notes + document["notes"]
        _print_json(documents)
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
    _finish(error for found in runs.values() for error in found.errors)
