"""`ulimi lattice`: look into lattices and transcripts."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ulimi.errors import InputError, LatticeError, UsageError
from ulimi.escaping import printable
from ulimi.lattice.scales import Scales, parse_number

if TYPE_CHECKING:
    from ulimi.lattice.graph import Lattice

app = typer.Typer(help="Count, decode, convert and draw lattices.", no_args_is_help=True)

File = Annotated[
    Path, typer.Argument(metavar="FILE", help="SLF, Kaldi, Sphinx, CTM or tokens, gzipped or not.")
]
Words = Annotated[Path | None, typer.Option(metavar="TABLE", help="A Kaldi archive's words.txt.")]
Key = Annotated[str | None, typer.Option(help="One entry of a file that holds several.")]


def _number(text: str | float) -> float:
    return parse_number(str(text))


Alpha = Annotated[
    float, typer.Option(parser=_number, metavar="A", help="Weighs acoustic scores, as in 1/12.")
]
Beta = Annotated[
    float,
    typer.Option(parser=_number, metavar="B", help="Weighs language and pronunciation scores."),
]
Gamma = Annotated[
    float, typer.Option(parser=_number, metavar="G", help="Divides both; larger is flatter.")
]


@app.command()
def counts(
    file: File,
    order: Annotated[int, typer.Option(min=1, metavar="N", help="The longest n-gram.")] = 3,
    alpha: Alpha = 1.0,
    beta: Beta = 1.0,
    gamma: Gamma = 1.0,
    words: Words = None,
    key: Key = None,
) -> None:
    """Print each n-gram and its expected count, summed over the file's lattices."""
    from ulimi.lattice.counts import expected_counts

    scales, total = Scales(alpha, beta, gamma), Counter[str]()
    for _, lattice in _lattices(file, words, key):
        try:
            total.update(expected_counts(lattice, order, scales, spell=printable).named())
        except LatticeError as error:
            raise LatticeError(f"{file}: {error}") from error
    sys.stdout.write("".join([f"{gram}\t{total[gram]:.9g}\n" for gram in sorted(total)]))


@app.command()
def best(
    file: File, alpha: Alpha = 1.0, beta: Beta = 1.0, words: Words = None, key: Key = None
) -> None:
    """Print each lattice's key and the words of its best path."""
    from ulimi.lattice.paths import best_path, spoken_words

    scales = Scales(alpha, beta)
    for name, lattice in _lattices(file, words, key):
        print(*map(printable, [name, " ".join(spoken_words(best_path(lattice, scales)))]), sep="\t")


@app.command()
def convert(
    file: File,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The SLF file; .gz compresses it.")],
    beam: Annotated[
        float | None,
        typer.Option(help="Keep only paths this near the best, in weighted log score."),
    ] = None,
    alpha: Alpha = 1.0,
    beta: Beta = 1.0,
    words: Words = None,
    key: Key = None,
) -> None:
    """Write a lattice as HTK SLF, pruned or whole."""
    from ulimi.lattice.formats.file import is_slf, read_lattice, write_slf
    from ulimi.lattice.paths import prune

    if out.exists() and file.exists() and out.samefile(file):
        raise typer.BadParameter("it would overwrite FILE", param_hint="OUT")
    if out.is_file() and out.stat().st_size and not is_slf(out):
        raise UsageError(f"{out}: it exists and is not an SLF lattice; choose another name")
    lattice = read_lattice(file, words, key)
    write_slf(lattice if beam is None else prune(lattice, Scales(alpha, beta), beam), out, key)


@app.command()
def picture(
    file: File,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="An .svg, .png or .pdf file.")],
    top: Annotated[int, typer.Option(min=1, max=1000, help="How many words to show.")] = 60,
    alpha: Alpha = 1.0,
    beta: Beta = 1.0,
    gamma: Gamma = 1.0,
    words: Words = None,
    key: Key = None,
) -> None:
    """Draw the best path and its likeliest rivals, with their posteriors."""
    from ulimi.lattice.formats.file import read_lattice
    from ulimi.lattice.picture import draw

    draw(read_lattice(file, words, key), Scales(alpha, beta, gamma), out, top)


@app.command()
def decode(
    audio: Annotated[Path, typer.Argument(metavar="AUDIO", help="A recording.")],
    out: Annotated[Path, typer.Argument(metavar="FOLDER", help="Gets NAME-1.slf, NAME-2.slf...")],
    tokenizer: Annotated[
        str, typer.Option(metavar="NAME", help="Such as words, phones or hmm@en:DIR+adapt.")
    ] = "words",
) -> None:
    """Write a lattice for each window of a recording's speech, and print the files' names."""
    from ulimi.audio.excerpt import Excerpt
    from ulimi.frontends.recording import Listening, Recording
    from ulimi.lattice.formats.file import write_slf
    from ulimi.systems.phonotactic.recognizers import Shelf

    recognizer = Shelf().tokenizer(tokenizer)
    recognizer.prepare()
    lattices = recognizer.lattices(Recording(Excerpt(audio), Listening(whole=True)))
    if not lattices:
        raise InputError(f"{audio}: no speech")
    paths = [out / f"{audio.stem}-{number}.slf" for number in range(1, len(lattices) + 1)]
    if taken := [path for path in paths if path.exists()]:
        raise typer.BadParameter(f"it would overwrite {taken[0]}", param_hint="FOLDER")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise typer.BadParameter(f"{out}: {error.strerror}", param_hint="FOLDER") from None
    for lattice, path in zip(lattices, paths, strict=True):
        write_slf(lattice, path)
        print(printable(str(path)))


def _lattices(path: Path, words: Path | None, key: str | None) -> "Iterator[tuple[str, Lattice]]":
    from ulimi.lattice.formats.file import LatticeFile

    file = LatticeFile(path, words)
    return ((name, file[name]) for name in file.chosen(key))
