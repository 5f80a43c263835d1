"""`ulimi train` and `ulimi calibrate`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ulimi
from ulimi.cli import options
from ulimi.cli.progress import progress_bars
from ulimi.errors import UsageError
from ulimi.escaping import printable
from ulimi.systems.registry import TRAINABLE

if TYPE_CHECKING:
    from ulimi.training.train import Trained

Corpora = Annotated[
    list[Path],
    typer.Argument(
        metavar="CORPUS...",
        help="A folder for each language, a table, a Kaldi directory, Lhotse manifests, "
        "or a Common Voice or FLEURS release.",
    ),
]
Out = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The new model's folder.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the model in DIR.")]


class FusionKind(StrEnum):
    trained = "trained"
    equal = "equal"


def train(
    corpora: Corpora,
    out: Out,
    system: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"{', '.join(TRAINABLE)}. Several are fused."),
    ] = None,
    languages: Annotated[
        str | None, typer.Option("--languages", "-l", metavar="a,b", help="Learn only these.")
    ] = None,
    extend: Annotated[
        bool, typer.Option("--extend", help="Add the languages to a built-in model.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            metavar="M",
            help="The encoder, or the model to extend; base by default.",
        ),
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="SYSTEM.NAME=VALUE", help="A setting of one system."),
    ] = None,
    fusion: Annotated[
        FusionKind, typer.Option(help="How systems are weighed.")
    ] = FusionKind.trained,
    overwrite: Overwrite = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
) -> None:
    """Learn languages from labelled recordings."""
    from ulimi.folder import check_destination

    check_destination(out, overwrite)
    settings = options.pairs("--option", option or [])
    systems = [name for text in system or ["embedding"] for name in text.lower().split(",")]
    if extend and (systems != ["embedding"] or settings):
        raise UsageError(
            "--extend keeps the model's own system, so it takes no --system or --option"
        )
    if model and not extend:
        if not (encoding := {"embedding", "whisper", "hmm", "pwrlm", "gmm"} & set(systems)):
            raise UsageError("--model names the encoder, which none of these systems has")
        settings = {f"{name}.encoder": model for name in encoding} | settings
    with ulimi.on_cluster(scheduler), progress_bars() as progress:
        if extend:
            trained = ulimi.extend(
                corpora,
                model=model or "base",
                languages=languages,
                jobs=jobs,
                device=device,
                progress=progress,
            )
        else:
            trained = ulimi.train(
                corpora,
                systems=systems,
                languages=languages,
                options=settings,
                fusion=fusion.value,
                jobs=jobs,
                device=device,
                progress=progress,
            )
    _save(trained, out, overwrite, "Cross-validated accuracy")


def calibrate(
    corpora: Corpora,
    out: Out,
    model: options.Model = "base",
    overwrite: Overwrite = False,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
) -> None:
    """Refit a model's probabilities on your own labelled recordings."""
    from ulimi.folder import check_destination

    check_destination(out, overwrite)
    with progress_bars() as progress:
        trained = ulimi.calibrate(corpora, model=model, jobs=jobs, device=device, progress=progress)
    _save(trained, out, overwrite, "Accuracy")


def _save(trained: "Trained", out: Path, overwrite: bool, title: str) -> None:
    from ulimi.evaluation.confusion import confusion
    from ulimi.evaluation.intervals import bootstrap
    from ulimi.languages import describe

    trained.save(out, overwrite=overwrite)
    trials = trained.validation
    interval = bootstrap(trials)["accuracy"]
    unit = "clips" if len(set(trials.ids)) == len(trials) else "windows of speech"
    lines = [
        f"Saved a model of {len(trained.languages)} languages in {out}",
        f"{title}: {100 * trials.right.mean():.1f} % of {len(trials)} {unit} "
        f"(95 % interval {100 * interval.low:.1f} to {100 * interval.high:.1f})",
    ]
    if pairs := confusion(trials).most_confused(5):
        lines.append("Most confused:")
        lines += [
            f"  {describe(pair.language)} taken for {describe(pair.taken_for)}: "
            f"{pair.clips} of its {unit} ({100 * pair.share:.0f} %)"
            for pair in pairs
        ]
    print(printable("\n".join(lines)))
