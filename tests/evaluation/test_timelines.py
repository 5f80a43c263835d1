import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment
from pyannote.core import Timeline as Span
from pyannote.metrics.identification import IdentificationErrorRate

from ulimi.errors import CorpusError
from ulimi.evaluation.references import Side, read_timelines
from ulimi.evaluation.timelines import compare
from ulimi.timeline.stretches import Stretch

stretches = st.lists(
    st.builds(
        lambda start, length, language: Stretch(start / 4, (start + length) / 4, language),
        st.integers(0, 80),
        st.integers(1, 30),
        st.sampled_from(["en", "xh", "zu"]),
    ),
    max_size=8,
)


def annotation(found):
    result = Annotation()
    for track, stretch in enumerate(found):
        result[Segment(stretch.start, stretch.end), track] = stretch.language
    return result


@given(stretches, stretches, st.sampled_from([0.0, 0.3, 2.0]))
def test_errors_agree_with_pyannote_even_where_speech_overlaps(reference, found, collar):
    metric = IdentificationErrorRate(collar=collar)
    theirs = metric(
        annotation(reference), annotation(found), uem=Span([Segment(0, 99)]), detailed=True
    )
    ours = compare(reference, found, collar)
    assert [ours.speech, ours.missed, ours.false_alarm, ours.confused] == pytest.approx(
        [theirs[name] for name in ("total", "missed detection", "false alarm", "confusion")]
    )


def test_boundary_errors_are_measured_from_the_middle_of_a_pause():
    reference = [Stretch(0, 4, "en"), Stretch(5, 9, "zu"), Stretch(9, 12, "en")]
    found = [Stretch(0, 4.25, "en"), Stretch(4.25, 12, "zu")]
    assert compare(reference, found).distances == [0.25, 4.75]
    assert compare(reference, found[:1]).to_json()["median_boundary_error"] is None


def line(start, seconds, language, kind="SPEAKER", name="call", channel=1):
    return f"{kind} {name} {channel} {start} {seconds} <NA> <NA> {language} <NA> <NA>\n"


def test_language_lines_are_preferred_and_comments_skipped(tmp_path):
    text = ";; made by hand\n\n" + line(0, 9, "anna") + line(1, 2, "zu", "LANGUAGE", channel=2)
    (path := tmp_path / "a.rttm").write_text(text.replace(" ", "\t"), "utf-16", newline="\r\n")
    assert read_timelines(path) == {Side("call", 1): [Stretch(1, 3, "zu")]}


@pytest.mark.parametrize(
    "bad",
    [line("1,5", 2, "en"), line(1, -2, "en"), line(1, "nan", "en"), line(1, 2, "<NA>"), "a,b,c"],
)
def test_a_bad_line_is_named(bad, tmp_path):
    (path := tmp_path / "a.rttm").write_text(line(0, 1, "en") + bad)
    with pytest.raises(CorpusError, match=r"a\.rttm, line 2"):
        read_timelines(path)


def test_a_textgrid_with_several_tiers_needs_one_named(formats):
    from ulimi.corpus.textgrid import read_tiers

    path = next(p for p in sorted((formats / "textgrid").iterdir()) if len(read_tiers(p)) > 1)
    with pytest.raises(CorpusError, match="--tier"):
        read_timelines(path)
    name, intervals = next(iter(read_tiers(path).items()))
    (found,) = read_timelines(path, name.upper()).values()
    assert [one.language for one in found] == [label for _, _, label in intervals]


def test_another_systems_timelines_are_scored_and_a_missing_one_is_missed(command, tmp_path):
    reference, found = tmp_path / "reference.rttm", tmp_path / "found.rttm"
    reference.write_text(line(0, 4, "English") + line(4, 4, "zu") + line(0, 2, "zu", name="other"))
    found.write_text(line(0, 5, "en") + line(5, 4, "zu"))
    code, out, _ = command("evaluate", reference, "--found", found, "--format", "json")
    figures = json.loads(out)
    rates = [figures[name] for name in ("mislabelled", "missed", "false_alarm", "error_rate")]
    assert (code, rates) == (0, pytest.approx([0.1, 0.2, 0.1, 0.4]))
    assert "40.0 %" in command("evaluate", reference, "--found", found)[1]
    assert command("evaluate", reference, "--found", found, "--by", "speaker")[0] == 2
    assert "'call' is not here" in command("evaluate", reference)[2]
