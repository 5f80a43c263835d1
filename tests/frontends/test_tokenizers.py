import csv
import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lattice_oracles import ngrams
from scipy.signal import sawtooth

from ulimi.audio.excerpt import Excerpt
from ulimi.audio.speech import listen
from ulimi.errors import InputError, LatticeError, ModelError
from ulimi.frontends.cache import EvidenceCache
from ulimi.frontends.ctc import CtcTokens, ctc_lattice
from ulimi.frontends.ngrams import NgramCounts, Stream
from ulimi.frontends.prosody import MARKS, Contours, contours
from ulimi.frontends.recording import Listening, Recording
from ulimi.frontends.sphinx import SphinxPhones, SphinxWords
from ulimi.frontends.tokenizer import sounds
from ulimi.lattice.counts import Counts, expected_counts
from ulimi.lattice.formats.file import read_lattice
from ulimi.lattice.graph import Lattice
from ulimi.lattice.paths import best_path, spoken_words
from ulimi.lattice.scales import Scales
from ulimi.systems.phonotactic.likelihood import FrameLikelihood


@pytest.fixture(scope="module")
def english(speech):
    """The paths and words of three clearly read sentences."""
    with (speech / "commonvoice/train.tsv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["language"] == "en"]
    clear = rows[5], rows[10], rows[13]
    return [(speech / "commonvoice" / r["path"], r["text"].lower()[:-1].split()) for r in clear]


def window(path):
    return listen(Excerpt(path)).windows[0]


def recall(hypotheses, english):
    found = [Counter(h) & Counter(words) for h, (_, words) in zip(hypotheses, english, strict=True)]
    return sum(map(Counter.total, found)) / sum(len(words) for _, words in english)


def test_word_lattices_hold_what_was_said_and_their_language_model_helps(english):
    lattices = [SphinxWords().decode(window(path)) for path, _ in english]
    with_model, without = (
        recall([spoken_words(best_path(lattice, scales)) for lattice in lattices], english)
        for scales in (SphinxWords.decoding, Scales(beta=0))
    )
    assert with_model > 0.6
    assert with_model > without + 0.1


def test_a_lattice_does_not_depend_on_what_was_decoded_before(english):
    one, other = (window(path) for path, _ in english[:2])
    first, _, again = (SphinxPhones().decode(samples) for samples in (one, other, one))
    assert first.arcs > 1000
    np.testing.assert_array_equal(first.acoustic, again.acoustic)
    assert SphinxPhones(warp=0.9).decode(one).arcs != first.arcs


@pytest.mark.parametrize("length", [0, 100, 8000])
def test_silence_decodes_to_no_phones(length):
    assert not SphinxPhones().decode(np.zeros(length)).spoken.any()


def test_several_views_of_a_recording_cost_one_decoding(english, tmp_path, monkeypatch):
    calls, decode = [], SphinxPhones.decode
    monkeypatch.setattr(SphinxPhones, "decode", lambda *call: calls.append(1) or decode(*call))
    for name, token in (("phones", "AH"), ("phones+length+manner", "vowel:")):
        recording = Recording(Excerpt(english[0][0]), Listening(cache=EvidenceCache(tmp_path)))
        (arrays,) = recording.evidence(NgramCounts(Stream.named(name), 1, Scales(0.1)))
        assert Counts.from_arrays(arrays).named()[token] > 0.1
    assert len(calls) == 1


@settings(max_examples=20)
@given(st.integers(1, 5), st.integers(1, 4), st.integers(0, 2), st.integers(0, 99))
def test_a_ctc_lattice_counts_as_every_collapsed_alignment_does(frames, width, blank, seed):
    chances = np.random.default_rng(seed).dirichlet(np.ones(3), frames)
    kept = np.argsort(-chances, axis=1)[:, :width]
    total, expected = np.take_along_axis(chances, kept, 1).sum(axis=1).prod(), Counter()
    for alignment in itertools.product(*kept):
        tokens = ["abc"[token] for token, _ in itertools.groupby(alignment) if token != blank]
        for gram, count in ngrams(tokens, 3).items():
            expected[gram] += count * chances[range(frames), alignment].prod() / total
    lattice = ctc_lattice(np.log(chances), tuple("abc"), blank, 2.0, width)
    assert expected_counts(lattice, 3, Scales()).named() == pytest.approx(dict(expected))
    assert lattice.seconds == 2


def test_a_ctc_model_spells_what_was_said(english, tmp_path):
    pytest.importorskip("transformers")
    lattices = [CtcTokens().decode(window(path)) for path, _ in english]
    spelt = ["".join(spoken_words(best_path(lattice, Scales()))) for lattice in lattices]
    assert recall([text.lower().split("|") for text in spelt], english) > 0.6
    with pytest.raises(ModelError, match="cannot be loaded as a CTC model"):
        CtcTokens(str(tmp_path)).prepare()


def test_marks_follow_a_synthetic_voice():
    # A third of a second each: an octave up and 12 dB down, level, and an octave down.
    times = np.arange(16_000) / 16_000
    octaves = np.interp(times, [0, 1 / 3, 2 / 3, 1], [0, 1, 1, 0]) / 2
    gain = np.interp(times, [0, 1 / 3, 1], [1, 0.25, 0.25])
    heard = contours(gain * sawtooth(2 * np.pi * np.cumsum(130 * 2**octaves) / 16_000))
    assert heard["pitch"][50] - heard["pitch"][5] == pytest.approx(6 * 0.83, abs=0.4)
    path = Lattice.chain(["AA", "M", "<sil>", "S"])
    path = replace(path, times=np.array([0.03, 0.4, 0.45, 0.7, 0.95]))
    for mark in MARKS.values():
        path = mark(path, heard)
    assert spoken_words(path) == ["vowel:/>", "nasal.-=", "fricative:\\="]


@pytest.mark.parametrize("samples", [np.zeros(1), np.zeros(5000), np.ones(300)])
def test_contours_of_no_voice_are_finite(samples):
    assert all(np.isfinite(line).all() for line in contours(samples).values())


def heard(path, frontend, **part):
    return Recording(Excerpt(path, **part), Listening()).clips([frontend])


WORDS = NgramCounts(Stream.named("words"), 1, Scales())


def test_a_transcript_stands_in_for_audio(tmp_path):
    path = tmp_path / "calls.ctm"
    path.write_text("a 1 0 0.5 one\na 1 10 0.5 two\nb 1 0 2 three\nc 1 0 1 [noise]\n")
    assert [clip.seconds for clip in heard(path, WORDS)] == [1, 2]
    (late,) = heard(path, WORDS, key="a", start=5.0)
    assert Counts.from_arrays(late.evidence[WORDS]).named() == {"<s>": 1, "two": 1, "</s>": 1}
    assert heard(path, WORDS, key="c") == []
    with pytest.raises(LatticeError, match="no entry has the key d"):
        heard(path, WORDS, key="d")
    with pytest.raises(InputError, match="this model needs audio"):
        heard(path, Contours())
    with pytest.raises(LatticeError, match="needs acoustic scores"):
        heard(path, FrameLikelihood(SphinxWords()))


def test_a_file_that_changes_is_read_again(tmp_path):
    for text in ("one", "three"):
        (tmp_path / "a.txt").write_text(text)
        (clip,) = heard(tmp_path / "a.txt", WORDS)
        assert text in Counts.from_arrays(clip.evidence[WORDS]).words


def test_likelihood_per_frame_is_the_best_paths_score_over_its_frames(tmp_path):
    path, frontend = tmp_path / "a.slf", FrameLikelihood(SphinxWords())
    path.write_text(
        "N=2 L=2\nI=0 t=0\nI=1 t=2\nJ=0 S=0 E=1 W=a a=-81 l=-2\nJ=1 S=0 E=1 W=b a=-200\n"
    )
    (clip,) = heard(path, frontend)
    assert clip.evidence[frontend]["per_frame"] == pytest.approx([(-81 - 2 * 9.5) / 200])


def test_sounds_spell_out_each_word_and_keep_its_probability(tmp_path):
    path = tmp_path / "a.ark"
    path.write_text(f"u\n0 1 go\n0 1 no {np.log(3)},0,\n1 2 <sil>\n2 3 up\n0 3 <eps> inf,0,\n3\n\n")
    counts = expected_counts(
        sounds(read_lattice(path), SphinxWords().spelling), 3, Scales()
    ).named()
    assert [counts[gram] for gram in ("<s> G OW", "N OW AH", "OW AH P")] == pytest.approx(
        [0.75, 0.25, 1]
    )
