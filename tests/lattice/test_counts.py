from dataclasses import replace

import lattice_oracles as oracle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ulimi.errors import LatticeError, UsageError
from ulimi.lattice import counts as counting
from ulimi.lattice.counts import Counts, expected_counts
from ulimi.lattice.formats.file import read_lattice
from ulimi.lattice.graph import Lattice
from ulimi.lattice.scales import Scales


def sausage(length, width):
    source = np.repeat(np.arange(length), width)
    zeros, words = np.zeros(len(source)), tuple(f"w{n}" for n in range(width))
    graph = Lattice(
        source, source + 1, np.tile(range(width), length), zeros, zeros, words, zeros[:0]
    )
    return graph.connected(0, length)


@settings(max_examples=300)
@given(oracle.graphs(), st.integers(1, 5), oracle.scales)
def test_counts_equal_those_of_every_path_listed(graph, order, scales):
    counts = expected_counts(oracle.build(*graph), order, scales).named()
    assert counts == pytest.approx(oracle.brute_force_counts(graph, order, scales), rel=1e-9)


@pytest.mark.parametrize(
    "file",
    ["slf/ami_134465.lat.gz", "kaldi/ami_134465.compact.txt", "kaldi/ami_134465.compact.ark"],
)
def test_counts_equal_opengrms_on_a_meeting_lattice(formats, file):
    lines = (formats / "slf/expected/ami_134465.ngramcount3.tsv").read_text().splitlines()
    expected = {gram: float(count) for gram, count in (line.split("\t") for line in lines)}
    lattice = read_lattice(formats / file, formats / "kaldi/ami_134465.words.txt")
    counts = expected_counts(lattice, 3, Scales(alpha=1 / 14)).named()
    assert counts == pytest.approx(expected, rel=1e-4, abs=0)


def test_a_lattice_with_more_paths_than_a_float_can_count_is_exact():
    # 20^500 equally likely paths, which also outgrow every buffer's first size.
    counts = expected_counts(sausage(500, 20), 3, Scales()).named()
    assert len(counts) == 22 + (400 + 40) + (8000 + 800)
    assert counts["w1 w7"] == pytest.approx(499 / 400)
    assert counts["w3 w3 w19"] == pytest.approx(498 / 8000)


@given(oracle.graphs())
def test_scores_far_below_the_range_of_exp_do_not_underflow(graph):
    lattice = oracle.build(*graph)
    # Costs that differ by node, and so by the same amount on every path, change nothing.
    sunk = replace(lattice, acoustic=lattice.acoustic - 1e5 * (lattice.target - lattice.source))
    expected = expected_counts(lattice, 2, Scales()).named()
    assert expected_counts(sunk, 2, Scales()).named() == pytest.approx(expected)


@given(oracle.graphs(), st.sampled_from([1e-3, 0.1]))
def test_a_floor_keeps_unigrams_exact_and_never_adds_to_a_count(graph, floor):
    exact = oracle.brute_force_counts(graph, 3, Scales())
    floored = expected_counts(oracle.build(*graph), 3, Scales(), floor=floor).named()
    assert all(floor <= count <= exact[gram] + 1e-9 for gram, count in floored.items())
    unigrams = {gram: count for gram, count in exact.items() if " " not in gram and count > floor}
    assert {gram: floored[gram] for gram in unigrams} == pytest.approx(unigrams)


def test_words_with_one_spelling_are_counted_together():
    counts = expected_counts(Lattice.chain(["OKÉ", "oke\u0301"]), 1, Scales(), spell=str.lower)
    assert counts.named() == {"<s>": 1, "oké": 2, "</s>": 1}


def test_an_order_longer_than_any_path_is_harmless():
    counts = expected_counts(Lattice.chain(["a", "b"]), 10**9, Scales())
    assert counts.named() == oracle.ngrams(["a", "b"], 4)


def test_counts_survive_being_stored():
    counts = expected_counts(Lattice.chain([f"ɓ{n}" for n in range(300)]), 2, Scales())
    assert Counts.from_arrays(counts.to_arrays()).named() == counts.named()


@pytest.mark.parametrize("limit", ["MAX_NGRAMS", "MAX_HISTORIES"])
def test_a_blow_up_of_ngrams_is_refused(monkeypatch, limit):
    monkeypatch.setattr(counting, limit, 10_000)
    with pytest.raises(LatticeError, match="too many n-grams of order 8"):
        expected_counts(sausage(50, 20), 8, Scales())


def test_wrong_settings_are_refused():
    with pytest.raises(UsageError, match="order"):
        expected_counts(Lattice.chain(["a"]), 0, Scales())
    for wrong in ({"gamma": 0}, {"alpha": -1}, {"beta": float("nan")}):
        with pytest.raises(UsageError, match=next(iter(wrong))):
            Scales(**wrong)
