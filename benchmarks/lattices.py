"""The speed of expected counts beside OpenGrm's, how it grows with arcs, and an SVM's memory.

    python benchmarks/lattices.py speed CORPUS [--also LATTICE]    # needs OpenGrm and OpenFst
    python benchmarks/lattices.py growth CORPUS [--also LATTICE]
    python benchmarks/lattices.py memory

The lattices are PocketSphinx's for the first eight clips of CORPUS. Times are the best of three.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from ulimi.corpus.selection import select
from ulimi.corpus.utterance import Utterance
from ulimi.frontends.gather import gather
from ulimi.frontends.sphinx import SphinxWords
from ulimi.lattice.counts import Counts, expected_counts
from ulimi.lattice.formats.file import read_lattice, write_slf
from ulimi.lattice.graph import NULL, Lattice
from ulimi.lattice.scales import Scales
from ulimi.systems.registry import system_class

SCALES = Scales(alpha=1 / 12, gamma=5)


def best_time(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run(*command: object, stdin: bytes | None = None) -> bytes:
    return subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, check=True
    ).stdout


def trigrams(path: Path) -> Counts:
    return expected_counts(read_lattice(path), 3, SCALES)


def decode(utterances: list[Utterance]) -> list[Lattice]:
    heard = gather(utterances, [SphinxWords()], jobs=1)
    return [
        Lattice.from_arrays(clip.evidence[SphinxWords()]) for one in heard for clip in one.clips
    ]


def as_fst(lattice: Lattice, symbols: Path) -> bytes:
    """The lattice as `ngramcount` needs it: fillers as epsilons, and weights that sum to 1."""
    words = np.where(lattice.spoken, np.array([*lattice.words, ""])[lattice.label], "<eps>")
    arcs = zip(lattice.source, lattice.target, words, -lattice.weights(SCALES), strict=True)
    text = "".join(f"{a} {b} {word} {word} {cost}\n" for a, b, word, cost in arcs)
    tables = f"--isymbols={symbols}", f"--osymbols={symbols}", "--keep_isymbols", "--keep_osymbols"
    fst = run(
        "fstcompile", "--arc_type=log", *tables, stdin=f"{text}{lattice.nodes - 1}\n".encode()
    )
    fst = run("fstpush", "--push_weights", "--remove_total_weight", "--delta=1e-9", stdin=fst)
    return run("fstmap", "--map_type=to_std", stdin=fst)


def speed(name: str, lattices: list[Lattice], folder: Path) -> None:
    """Ulimi starts from SLF text. OpenGrm is given an archive of FSTs, compiled and pushed."""
    symbols, archive, model = folder / "symbols", folder / "all.far", folder / "counts.fst"
    words = sorted({x.words[label] for x in lattices for label in np.unique(x.label[x.spoken])})
    symbols.write_text("".join(f"{word} {n}\n" for n, word in enumerate(["<eps>", *words])))
    files = [folder / f"{number:05}.slf" for number in range(len(lattices))]
    for lattice, file in zip(lattices, files, strict=True):
        write_slf(lattice, file)
        file.with_suffix(".fst").write_bytes(as_fst(lattice, symbols))
    files *= 200 if len(files) == 1 else 1
    fsts = [file.with_suffix(".fst") for file in files]
    run("farcreate", "--generate_keys=6", *fsts, archive)

    ours = best_time(lambda: [trigrams(file) for file in files])
    theirs = best_time(partial(run, "ngramcount", "--order=3", archive, model))
    each = best_time(lambda: [run("ngramcount", "--order=3", fst) for fst in fsts])
    printed = (line.split("\t") for line in run("ngramprint", model).decode().splitlines())
    their_total = sum(float(count) for gram, count in printed if gram.count(" ") == 2)
    our_total = sum(c.values[c.grams[:, 0] > 0].sum() for c in map(trigrams, files))
    if abs(their_total / our_total - 1) > 1e-3:
        sys.exit(f"the trigrams add up to {our_total} here and to {their_total} in OpenGrm")
    arcs = np.mean([lattice.arcs for lattice in lattices])
    print(f"{name}: {len(files)} lattices of {arcs:,.0f} arcs")
    print(f"  Ulimi, a vector for each: {ours:.2f} s")
    print(f"  ngramcount, a vector for each: {each:.2f} s, {each / ours:.1f} times as long")
    print(f"  ngramcount, their sum in one call: {theirs:.2f} s, {theirs / ours:.1f} times as long")

    command = "-m", "ulimi", "lattice", "counts", files[0], "--alpha", "1/12", "--gamma", 5
    ours = best_time(partial(run, sys.executable, *command))
    theirs = best_time(lambda: run("ngramprint", stdin=run("ngramcount", "--order=3", fsts[0])))
    print(f"  the first, from start-up to text: Ulimi {ours:.2f} s, OpenGrm {theirs:.2f} s")


def end_to_end(lattices: list[Lattice], arcs: int) -> Lattice:
    """Lattices one after another, over and over, until there are this many arcs."""
    index: dict[str, int] = {}
    parts, nodes = [], 0
    for lattice in cycle(lattices):
        labels = np.array([*(index.setdefault(word, len(index)) for word in lattice.words), NULL])
        shifted = {"source": lattice.source + nodes, "target": lattice.target + nodes}
        parts.append(replace(lattice, label=labels[lattice.label], **shifted))
        nodes += lattice.nodes - 1
        if sum(part.arcs for part in parts) >= arcs:
            break
    names = "source", "target", "label", "acoustic", "language"
    columns = (np.concatenate([getattr(part, name) for part in parts]) for name in names)
    return Lattice(*columns, tuple(index), np.empty(0))


def growth(name: str, lattices: list[Lattice], folder: Path) -> None:
    print(f"{name}, end to end")
    for arcs in (100_000, 300_000, 1_000_000):
        lattice, file = end_to_end(lattices, arcs), folder / "long.slf"
        write_slf(lattice, file)
        seconds = best_time(partial(trigrams, file))
        found, each = len(trigrams(file).values), 1e6 * seconds / lattice.arcs
        print(f"  {lattice.arcs:,} arcs, {found:,} n-grams: {seconds:.2f} s, {each:.2f} µs an arc")


def synthetic_corpus(folder: Path, count: int, languages: int) -> list[Utterance]:
    """Kaldi archives of lattices with 6 rival words at each of 80 places, drawn by Zipf's law."""
    random, utterances = np.random.default_rng(0), []
    chances = random.uniform(0.5, 1.5, (languages, 5000)) / np.arange(10, 5010)
    limits = np.cumsum(chances / chances.sum(axis=1, keepdims=True), axis=1)
    for first in range(0, count, 1000):
        path = folder / f"lat.{first}"
        with path.open("w") as archive:
            for number in range(first, first + 1000):
                words = np.searchsorted(limits[number % languages], random.random(480)).tolist()
                arcs = (
                    f"{n // 6} {n // 6 + 1} w{word} {n % 6},0,\n" for n, word in enumerate(words)
                )
                archive.write(f"u{number}\n{''.join(arcs)}80\n\n")
                utterances.append(Utterance(path, f"l{number % languages}", key=f"u{number}"))
    return utterances


def memory(folder: Path) -> None:
    train = synthetic_corpus(folder, 21_000, languages=10)
    start = time.perf_counter()
    system = system_class("word-svm").configure({})
    clips = [clip for one in gather(train, system.frontends, jobs=1) for clip in one.clips]
    train_clips, test_clips = clips[:20_000], clips[20_000:]
    counted = time.perf_counter()
    fitted = system.fit(train_clips)
    finished = time.perf_counter()
    answers = np.array(fitted.languages)[fitted.score(test_clips).argmax(axis=1)]
    entries = np.mean([len(clip.evidence[system.frontends[0]]["values"]) for clip in clips])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"{len(train_clips):,} synthetic lattices of {entries:,.0f} n-grams")
    print(f"{len(fitted.save()[1]['0/keys']):,} distinct n-grams in the model")
    print(f"counted in {counted - start:.0f} s, fitted in {finished - counted:.0f} s")
    print(f"{np.mean(answers == [clip.language for clip in test_clips]):.1%} of new lattices right")
    print(f"peak memory {peak / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["speed", "growth", "memory"])
    parser.add_argument("corpus", type=Path, nargs="?")
    parser.add_argument("--also", type=Path, help="a lattice file to time as well")
    arguments = parser.parse_args()
    if arguments.what != "memory" and arguments.corpus is None:
        parser.error(f"{arguments.what} needs a corpus")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.what == "memory":
            return memory(folder)
        measure = speed if arguments.what == "speed" else growth
        measure("PocketSphinx", decode(select(arguments.corpus, "test")[:8]), folder)
        if arguments.also:
            measure(arguments.also.name, [read_lattice(arguments.also)], folder)


if __name__ == "__main__":
    main()
