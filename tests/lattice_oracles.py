"""Random lattices, and slow answers about them that share no code with Ulimi's."""

import math
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
from hypothesis import strategies as st

from ulimi.lattice.graph import NULL, Lattice
from ulimi.lattice.scales import Scales

WORDS = ("a", "b", "c", "<sil>", "</s>")
SPOKEN = WORDS[:3]

scales = st.builds(
    Scales, st.sampled_from([0, 1 / 12, 1]), st.sampled_from([0, 1]), st.sampled_from([0.5, 1, 50])
)


@st.composite
def graphs(draw):
    """Arcs in no order between nodes numbered in no order, some of them on no path."""
    size = draw(st.integers(2, 8))
    node = st.integers(0, size)
    pairs = [(n, n + 1) for n in range(size - 1)]
    pairs += [sorted(pair) for pair in draw(st.lists(st.tuples(node, node), max_size=12))]
    pairs = draw(st.permutations([(a, b) for a, b in pairs if a != b]))
    name = draw(st.permutations(range(size + 1)))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    # A word for each arc, or one for each node, on the arcs into it or on those out of it.
    side = draw(st.sampled_from([None, 0, 1]))
    labels = random.integers(NULL, len(WORDS), len(pairs) + size + 1)
    arcs = [
        (name[pair[0]], name[pair[1]], labels[n if side is None else pair[side]], *scores)
        for n, (pair, scores) in enumerate(
            zip(pairs, -4 * random.random((len(pairs), 2)), strict=True)
        )
    ]
    return arcs, name[0], name[size - 1]


def build(arcs, start, end):
    columns = map(np.array, zip(*arcs, strict=True))
    return Lattice(*columns, WORDS, np.empty(0)).connected(start, end)


def arcs_of(lattice):
    columns = lattice.source, lattice.target, lattice.label, lattice.acoustic, lattice.language
    return list(zip(*columns, strict=True)), 0, lattice.nodes - 1


def all_paths(arcs, start, end):
    if start == end:
        return [[]]
    return [
        [arc, *rest] for arc in arcs if arc[0] == start for rest in all_paths(arcs, arc[1], end)
    ]


def path_score(path, scales):
    return sum(scales.alpha * arc[3] + scales.beta * arc[4] for arc in path) / scales.gamma


def path_words(path):
    return [WORDS[arc[2]] for arc in path if 0 <= arc[2] < len(SPOKEN)]


def path_posteriors(paths, scales):
    weights = [math.exp(path_score(path, scales)) for path in paths]
    return [weight / sum(weights) for weight in weights]


def ngrams(words, order):
    words = ["<s>", *words, "</s>"]
    return Counter(
        " ".join(words[at : at + n])
        for n in range(1, order + 1)
        for at in range(len(words) - n + 1)
    )


def brute_force_counts(graph, order, scales):
    paths, counts = all_paths(*graph), Counter()
    for path, posterior in zip(paths, path_posteriors(paths, scales), strict=True):
        for gram, count in ngrams(path_words(path), order).items():
            counts[gram] += posterior * count
    return dict(counts)


def tool(name, *arguments, stdin=b""):
    """The output of one of Kaldi's, OpenFst's or OpenGrm's programs."""
    if shutil.which(name) is None:
        pytest.skip(f"{name} is not on the PATH")
    command = [name, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout
