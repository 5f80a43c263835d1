import json
import shutil
import wave

import av
import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call
from pyannote.database.util import load_rttm
from sounds import RATE, read, write

from ulimi.timeline import formats
from ulimi.timeline.files import write_text
from ulimi.timeline.stretches import Stretch, Timeline

ODD = 'Sepedi "š" <b>'
TIMELINE = Timeline(
    "calls/first call.wav",
    3700.0,
    (Stretch(0.5, 4.25, "en", 0.9), Stretch(4.25, 9.0, ODD, 0.6), Stretch(3599.5, 3661.007, "en")),
)


@pytest.mark.parametrize("timeline", [TIMELINE, Timeline("silent.wav", 2.0)])
def test_praat_opens_the_textgrid(timeline, tmp_path):
    grid = parselmouth.read(str(write_text(tmp_path / "a.TextGrid", formats.textgrid(timeline))))
    asked = ("Get start time of interval", "Get end time of interval", "Get label of interval")
    count = call(grid, "Get number of intervals", 1)
    intervals = [tuple(call(grid, what, 1, n + 1) for what in asked) for n in range(count)]
    assert [one for one in intervals if one[2]] == [
        (one.start, one.end, one.language) for one in timeline.stretches
    ]
    assert sum(end - start for start, end, _ in intervals) == pytest.approx(timeline.duration)


def test_pyannote_reads_the_rttm(tmp_path):
    found = load_rttm(write_text(tmp_path / "a.rttm", formats.rttm(TIMELINE)))["first_call"]
    tracks = list(found.itertracks(yield_label=True))
    assert [span.end for span, _, _ in tracks] == pytest.approx([4.25, 9, 3661.007])
    assert [label for _, _, label in tracks] == ["en", ODD.replace(" ", "_"), "en"]


def test_ffmpeg_reads_the_subtitles(tmp_path):
    with av.open(write_text(tmp_path / "a.srt", formats.srt(TIMELINE))) as file:
        cues = [(p.pts, p.duration, bytes(p)) for p in file.demux() if p.size]
    assert cues[2] == (3_599_500, 61_507, b"English (en)")
    assert b"<b>" not in cues[1][2]


def test_a_file_with_other_content_is_never_replaced(tmp_path):
    names = [write_text(tmp_path / "a.srt", text).name for text in ("one", "two", "one", "two")]
    assert names == ["a.srt", "a.2.srt", "a.srt", "a.2.srt"]
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == ["two", "one"]


def test_json_lines_have_a_stretch_each_and_a_bad_file_harms_no_other(command, mixed, examples):
    paths = ["missing.wav", examples / "synthetic-ring-tone.opus", mixed]
    code, out, err = command("segment", *paths, "--format", "jsonl", "--jobs", 1)
    rows = [json.loads(line) for line in out.splitlines()]
    assert (code, [row["language"] for row in rows]) == (1, ["en", "es", "en", "es"])
    assert list(rows[0]) == ["path", "start", "end", "language", "probability"]
    assert "missing.wav" in err


def test_text_cuts_and_plot(command, mixed, mixed_samples, tmp_path):
    source = write(tmp_path / "$call$.wav", mixed_samples)
    plot = tmp_path / "plot.svg"
    for _ in range(2):  # a second run replaces the plot, and adds no files
        code, out, _ = command("segment", source, "--cut", tmp_path / "cut", "--plot", plot)
        assert (code, out.count("Spanish (es)")) == (0, 2)
    assert "Spanish 52 %" in plot.read_text()
    cuts = sorted((tmp_path / "cut").glob("*/*"), key=lambda path: path.name)
    assert [path.parent.name for path in cuts] == ["en", "es", "en", "es"]
    start, end = (round(float(time) * RATE) for time in cuts[1].stem.split("_")[1].split("-"))
    with wave.open(str(cuts[1])) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
    assert np.array_equal(samples / 32768, read(source)[0, start:end])


def test_what_cannot_be_written_together_is_refused_or_kept_apart(command, mixed, tmp_path):
    twin = shutil.copy(mixed, tmp_path)
    (photo := tmp_path / "photo.png").write_bytes(b"\x89PNG mine")
    for arguments in (
        [twin, "--format", "srt"],
        [twin, "--format", "rttm"],
        [twin, "--plot", tmp_path / "new.png"],
        ["--plot", photo],
        ["--cut", photo],
    ):
        assert command("segment", mixed, *arguments)[0] == 2, arguments
    assert photo.read_bytes() == b"\x89PNG mine"


def test_evaluate_agrees_with_the_textgrid_that_segment_wrote(command, mixed, tmp_path):
    code, out, _ = command("segment", mixed, "--format", "textgrid", "--into", tmp_path)
    grid = tmp_path / f"{mixed.stem}.TextGrid"
    assert (code, out.strip()) == (0, str(grid))
    grid.write_text(grid.read_text().replace('"es"', '"Spanish"', 1).replace('"es"', '"de"'))
    code, out, _ = command("evaluate", tmp_path, "--audio", mixed.parent, "--format", "json")
    figures = json.loads(out)
    assert (code, figures["missed"], figures["switches"]) == (0, 0, 3)
    assert figures["mislabelled"] == pytest.approx(4.5 / 18.1, abs=0.03)


def test_namesakes_keep_their_folders_and_a_rerun_leaves_its_cuts_alone(
    command, examples, tmp_path
):
    for folder, language in (("one", "english"), ("two", "german")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.opus").symlink_to(examples / f"synthetic-{language}.opus")
    for _ in range(2):
        options = ["--format", "srt", "--into", tmp_path / "srt", "--cut", tmp_path / "cut"]
        assert command("segment", tmp_path, *options)[0] == 0
    assert "German" in (tmp_path / "srt/two/a.srt").read_text()
    assert sorted(path.parts[-3:-1] for path in tmp_path.rglob("*.wav")) == [
        ("de", "two"),
        ("en", "one"),
    ]
    assert command("segment", tmp_path / "one", "--out", tmp_path / "a.csv")[0] == 2
