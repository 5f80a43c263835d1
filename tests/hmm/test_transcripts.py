import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError, UsageError
from ulimi.hmm.espeak import espeak_lexicon
from ulimi.hmm.transcripts import phone_transcripts
from ulimi.hmm.units import NOISE

MLF = r"""#!MLF!#
"*/en/a.lab"
0 1000000 sil -71.5 SIL
1000000 2000000 sil-HH+AY1 -50.25 HI
2000000 3000000 HH-AY1+sil -60.0
3000000 4000000 spn
4000000 5000000 "\311\231" -3.0 "A"
///
0 5000000 other
.
"*/zu/a.lab"
!
sp
9
e
.
"C:\calls\call-2.lab"
o
.
"""


def written(folder, text, encoding="utf-8"):
    path = folder / "a.mlf"
    path.write_bytes(text.encode(encoding))
    return path


def said(source, name, **fields):
    transcript = phone_transcripts(source)(Utterance(Path(name), "xx", **fields))
    return [(word.text, " ".join(word.units)) for word in transcript]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_mlf_gives_words_phones_and_noise(tmp_path, encoding):
    mlf = written(tmp_path, MLF.replace("\n", " \r\n\r\n"), encoding)
    assert said(mlf, "audio/en/a.wav") == [("hi", "HH AY"), (NOISE, NOISE), ("a", "ə")]
    assert said(mlf, "audio/zu/a.wav") == [("", "!"), ("", "9 e")]


def test_no_phone_or_word_holds_a_space(tmp_path):
    (tmp_path / "a.lab").write_text('0 5 "t\\012s" "New York"\n5 9 " "\n')
    assert said(tmp_path, "a.wav") == [("new_york", "t_s")]


def test_a_span_or_an_id_picks_part_of_a_recording(tmp_path):
    mlf = written(tmp_path, MLF)
    assert said(mlf, "en/a.wav", start=0.4) == [("a", "ə")]
    assert said(mlf, "en/a.wav", end=0.2) == [("hi", "HH")]
    assert said(mlf, "call.wav", id="call-2", start=7.0) == [("", "o")]


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("b.wav", {}, "no transcript named 'b'"),
        ("xh/a.wav", {}, "both have its name"),
        ("zu/a.wav", {"start": 1.0}, "has no times"),
        ("zu/a.wav", {"end": 1.0}, "has no times"),
        ("en/a.wav", {"end": 0.1}, "has no phones"),
    ],
)
def test_an_utterance_without_a_sure_transcript_says_why(tmp_path, name, fields, message):
    with pytest.raises(ValueError, match=message):
        said(written(tmp_path, MLF), name, **fields)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("#!MLF!#", "", "line 2: an MLF begins"),
        ("o\n.", "o", "line 17: no line with a full stop"),
        ("e\n.", "e", "line 11: no line with a full stop"),
        ('zu/a.lab"', 'zu/*" -> "labels"', "line 11: expected only a file's name"),
        ("3000000 4000000", "0.3 0.4", "line 6: a time is a whole number"),
        ("3000000 4000000", "4 3", "line 6: the end is before"),
        ("\no\n", "\nhello there\n", "line 18: expected one phone a line"),
        (r"\231", "", "line 7: the escapes"),
    ],
)
def test_a_fault_names_its_line(tmp_path, old, new, message):
    with pytest.raises(CorpusError, match=f"a.mlf, {message}"):
        phone_transcripts(written(tmp_path, MLF.replace(old, new)))


@given(st.integers(0, len(MLF)), st.integers(0, 9), st.text('"\\\n\t /*+-.e0139x\xa0\x1c'))
def test_damage_raises_only_corpus_errors(tmp_path_factory, at, cut, added):
    path = written(tmp_path_factory.getbasetemp(), MLF[:at] + added + MLF[at + cut :])
    with suppress(CorpusError):
        transcript = phone_transcripts(path)
        with suppress(ValueError):
            assert all(word.units for word in transcript(Utterance(Path("en/a.wav"), "en")))


@pytest.mark.parametrize("name", ["mary", "mary_longfile"])
def test_textgrids_give_words_and_their_phones(formats, name):
    words = said(formats / "textgrid", f"{name}.wav")
    assert words[:2] == [("mary", "m ə r i"), ("rolled", "r o l d")]
    assert said(formats / "textgrid", f"{name}.wav", start=0.99) == words[2:]


def test_a_textgrid_of_sentences_is_not_taken_for_phones(formats):
    with pytest.raises(ValueError, match=r"no phones .* \['talker'\]"):
        said(formats / "textgrid", "vietnamese.wav")


def test_a_textgrid_wins_over_the_text_that_it_was_aligned_to(formats, tmp_path):
    shutil.copy(formats / "textgrid/mary.TextGrid", tmp_path)
    (tmp_path / "mary.lab").write_text("mary rolled the barrel\n")
    (tmp_path / "b.LAB").write_text("0 5 a\n5 9 b\n")
    assert said(tmp_path, "mary.wav")[0][0] == "mary"
    assert said(tmp_path, "b.wav") == [("", "a b")]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("t ax-h t-S", [("", "t ax-h t-S")]),
        ("sil-a a-b sp b-c", [("", "a b"), ("", "c")]),
        ("sil_S S_B AH0_E SPN_S", [("", "S AH"), (NOISE, NOISE)]),
    ],
)
def test_contexts_and_places_are_dropped_but_names_stay(tmp_path, labels, expected):
    (tmp_path / "a.lab").write_text(labels.replace(" ", "\n"))
    assert said(tmp_path, "a.wav") == expected


def test_an_alignment_of_states_is_refused(tmp_path):
    (tmp_path / "a.lab").write_text("0 100000 s2 -3 a\n100000 200000 s3 -3\n")
    with pytest.raises(CorpusError, match=r"a\.lab, line 2: these are states"):
        said(tmp_path, "a.wav")


def test_an_id_that_is_the_recordings_name_is_cut_where_there_are_times(tmp_path):
    mlf = written(tmp_path, MLF)
    assert said(mlf, "en/a.wav", id="a", end=0.2) == [("hi", "HH")]
    assert said(mlf, "call-2.wav", id="call-2", end=2.0) == [("", "o")]


def write_grid(folder, tiers):
    lines = ['"ooTextFile" "TextGrid" 0 4 <exists>', str(len(tiers))]
    for name, intervals in tiers.items():
        lines.append(f'"IntervalTier" "{name}" 0 4 {len(intervals)}')
        lines += [f'{start} {end} "{label}"' for start, end, label in intervals]
    (folder / "a.TextGrid").write_text("\n".join(lines))


def test_two_speakers_are_kept_apart(tmp_path):
    tiers = {
        "A - words": [(0, 2, "yes")],
        "A - phones": [(0, 1, "y"), (1, 2, "s"), (2, 4, "sil")],
        "B - words": [(0.5, 2.5, "no"), (3, 4, "oh")],
        "B - phones": [(0.5, 1.5, "n"), (1.5, 2.5, "o"), (3, 4, "o")],
    }
    write_grid(tmp_path, tiers)
    assert said(tmp_path, "a.wav", speaker="A") == [("yes", "y s")]
    assert said(tmp_path, "a.wav", speaker="b", end=3.0) == [("no", "n o")]
    assert said(tmp_path, "a.wav", start=2.5) == [("oh", "o")]
    with pytest.raises(ValueError, match=r"\['A', 'B'\] all speak during it in .*a\.TextGrid"):
        said(tmp_path, "a.wav", speaker="C")


def test_two_tiers_of_the_same_speech_are_not_interleaved(tmp_path):
    write_grid(tmp_path, {"phones": [(0, 1, "a")], "MAU": [(0, 1, "a:")]})
    with pytest.raises(ValueError, match="tiers of phones that overlap"):
        said(tmp_path, "a.wav")


needs_espeak = pytest.mark.skipif(
    not shutil.which("espeak-ng"), reason="espeak-ng is not installed"
)


@needs_espeak
def test_espeak_gives_each_word_its_own_phones():
    lexicon = espeak_lexicon(["mesa", "...", "sol", "2", "-w", "$(ls)", "[[a]]"], "es")
    assert [" ".join(lexicon[word]) for word in ("mesa", "sol", "2")] == [
        "m e s a",
        "s o l",
        "d o s",
    ]
    assert "..." not in lexicon
    assert "".join(espeak_lexicon(["weekend"], "fr")["weekend"]).isalpha()


@needs_espeak
@given(st.lists(st.text(max_size=120), max_size=4))
def test_no_word_shifts_the_phones_of_another(words):
    assert espeak_lexicon([*words, "sol", "\uffff sol"], "es")["sol"] == ("s", "o", "l")


@needs_espeak
@pytest.mark.parametrize("language", ["xh", "../voices/en", "-w"])
def test_a_language_that_espeak_lacks_is_refused(language):
    with pytest.raises(UsageError, match="espeak-ng"):
        espeak_lexicon(["molo"], language)


def test_a_missing_espeak_is_reported(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="install it"):
        espeak_lexicon(["sol"], "es")
