from dataclasses import replace

import lattice_oracles as oracle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulimi.errors import LatticeError
from ulimi.lattice.counts import expected_counts
from ulimi.lattice.formats.file import read_lattice
from ulimi.lattice.graph import Lattice
from ulimi.lattice.paths import best_path, posteriors, prune, spoken_words
from ulimi.lattice.scales import Scales


@given(oracle.graphs())
def test_connecting_keeps_exactly_the_arcs_on_a_path(graph):
    lattice = oracle.build(*graph)
    assert sorted(lattice.acoustic) == sorted({a[3] for p in oracle.all_paths(*graph) for a in p})
    assert (lattice.source < lattice.target).all()
    assert (np.diff(lattice.target) >= 0).all()


@given(oracle.graphs(), oracle.scales)
def test_an_arcs_posterior_is_that_of_the_paths_through_it(graph, scales):
    lattice = oracle.build(*graph)
    arcs, start, end = oracle.arcs_of(lattice)
    paths = oracle.all_paths(arcs, start, end)
    weighted = list(zip(paths, oracle.path_posteriors(paths, scales), strict=True))
    expected = [sum(weight for path, weight in weighted if arc in path) for arc in arcs]
    assert posteriors(lattice, scales) == pytest.approx(expected)


@given(oracle.graphs())
def test_the_best_path_beats_every_other(graph):
    scales = Scales(alpha=0.3)
    best = max(oracle.all_paths(*graph), key=lambda path: oracle.path_score(path, scales))
    path = best_path(oracle.build(*graph), scales)
    assert spoken_words(path) == oracle.path_words(best)
    assert path.weights(scales).sum() == pytest.approx(oracle.path_score(best, scales))


@given(oracle.graphs(), st.sampled_from([0, 1, 4, np.inf]))
def test_pruning_keeps_the_arcs_of_the_paths_in_the_beam(graph, beam):
    paths = oracle.all_paths(*graph)
    scores = [oracle.path_score(path, Scales()) for path in paths]
    near = [path for path, score in zip(paths, scores, strict=True) if score >= max(scores) - beam]
    pruned = prune(oracle.build(*graph), Scales(), beam)
    assert sorted(pruned.acoustic) == sorted({arc[3] for path in near for arc in path})


def test_pruning_agrees_with_kaldi(formats, tmp_path):
    archive, theirs = formats / "kaldi/ami_134465.compact.ark", tmp_path / "pruned.ark"
    oracle.tool(
        "lattice-prune", "--acoustic-scale=0.1", "--beam=6", f"ark:{archive}", f"ark:{theirs}"
    )
    whole, scales = read_lattice(archive), Scales(alpha=0.1)
    ours = prune(whole, scales, 6)
    assert 10 < ours.arcs < whole.arcs / 2
    expected = expected_counts(read_lattice(theirs), 2, scales).named()
    assert expected_counts(ours, 2, scales).named() == pytest.approx(expected, rel=1e-4)


@given(oracle.graphs(), st.data())
def test_the_arc_blamed_for_a_cycle_is_on_it(graph, data):
    arcs, start, end = graph
    path = data.draw(st.sampled_from(oracle.all_paths(*graph)))
    back = (path[-1][1], data.draw(st.sampled_from(path))[0], 0, 0.0, 0.0)
    with pytest.raises(LatticeError, match=f"arc {len(arcs)}: this arc closes a cycle"):
        oracle.build([*arcs, back], start, end)


def test_a_span_of_time_keeps_the_words_in_it():
    lattice = replace(Lattice.chain(["a", "b", "c", "d"]), times=np.arange(5.0))
    assert spoken_words(lattice.between(0.8, 3.1)) == ["b", "c"]
    assert lattice.between(0.8, 3.1).seconds == pytest.approx(2.3)


def test_weights_that_overflow_are_refused():
    lattice = replace(Lattice.chain(["a"]), acoustic=np.array([-1e300]))
    with pytest.raises(LatticeError, match="overflow"):
        posteriors(lattice, Scales(gamma=1e-300))
