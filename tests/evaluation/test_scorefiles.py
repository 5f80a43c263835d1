import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulimi.errors import CorpusError
from ulimi.evaluation.metrics import measure
from ulimi.evaluation.scorefiles import read_trials, write_scores
from ulimi.evaluation.trials import Trials

KEY = "segmentid\tlanguage_code\na\ten\nb\tid\n"
SCORES = "segmentid\ten\tid\nb\t-3\t0.25\na\t-0.5\t-2\nunlisted\t0\t0\n"


@pytest.fixture
def read(tmp_path):
    def read(key=KEY, scores=SCORES):
        (tmp_path / "key").write_text(key, encoding="utf-8")
        (tmp_path / "scores").write_text(scores, encoding="utf-8")
        return read_trials(tmp_path / "key", tmp_path / "scores")

    return read


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"key": "a en\nb id\n"},
        {"key": "path,language\naudio/a.wav,en\naudio/b.wav,id\n"},
        {"key": '{"id": "a", "language": "en"}\n{"id": "b", "language": "id"}\n'},
        {"scores": "\ufeffRun 3\n\nSegment ID;EN;ID\r\na;-0,5;-2\r\n;;\r\nb;−3;0,25\r\n"},
        {"scores": "segmentid  en  id\na.sph  -0.5  -2\nb.sph  -3  2.5e-1\n"},
        {"scores": ",en,id,segmentid,duration,remark\n0,-0.5,-2,a,3,fine\n1,-3,0.25,b,10,\n"},
    ],
)
def test_scores_are_joined_to_the_key_however_either_was_saved(read, files):
    trials = read(**files)
    assert (trials.languages, trials.labels) == (["en", "id"], ["en", "id"])
    assert trials.scores.tolist() == [[-0.5, -2], [-3, 0.25]]


def test_the_key_supplies_speakers_and_columns(read):
    trials = read(key="id,language,speaker,Data Source\na,en,ann,phone\nb,xx,,radio\n")
    assert trials.speakers == ["ann", None]
    assert trials.columns == [{"data_source": "phone"}, {"data_source": "radio"}]
    assert trials.in_set.tolist() == [True, False]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"key": KEY + "c\ten\n"}, "no scores for 1 of the 3 clips .* 'c'"),
        ({"key": KEY + "a\ten\n"}, "'a' is listed 2 times"),
        ({"key": KEY + "unlisted\tEN\n"}, "differ only in case"),
        ({"key": "segmentid\tduration\na\t3\n"}, "no 'language' column"),
        ({"scores": SCORES + "a\t0\t0\n"}, "'a' is listed 2 times"),
        ({"scores": SCORES.replace("0.25", "nan")}, "line 2: the score for id: 'nan' is not a log"),
        ({"scores": SCORES.replace("0.25", "")}, "line 2: the score for id: missing"),
        ({"scores": SCORES.replace("0.25", "n/a")}, "line 2: the score for id: 'n/a' is not a"),
        ({"scores": "a\t0\t1\nb\t1\t0\n"}, "no header with 'segmentid'"),
    ],
)
def test_faulty_files_are_refused_with_the_cause(read, files, message):
    with pytest.raises(CorpusError, match=message):
        read(**files)


@given(
    ids=st.lists(st.text("=+-@'\",;#a粵", min_size=1), min_size=1, max_size=5, unique=True),
    score=st.floats(-1e9, 1e9) | st.just(-np.inf),
)
def test_exported_scores_hold_no_formulas_and_read_back_exactly(tmp_path_factory, ids, score):
    folder = tmp_path_factory.mktemp("export")
    languages = ["=SUM(A1)", "isiZulu, rural", "'@home"]
    trials = Trials(languages, [[score, -1 / 3, 1e-20]] * len(ids), ["=SUM(A1)"] * len(ids), ids)
    write_scores(folder / "scores.tsv", trials)
    with (folder / "scores.tsv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file, delimiter="\t")
    assert not any(cell.startswith(tuple("=+-@")) for cell in header + [row[0] for row in rows])
    assert np.isfinite([float(cell) for row in rows for cell in row[1:]]).all()

    with (folder / "key.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "language"), *zip(ids, trials.labels, strict=True)])
    again = read_trials(folder / "key.csv", folder / "scores.tsv")
    assert (again.languages, again.ids) == (languages, ids)
    assert again.scores.tolist() == trials.scores.tolist()


def test_a_clip_without_speech_is_still_wrong_after_export(tmp_path):
    for name in ("en/1.wav", "zu/2.wav"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    labels, ids = ["en", "zu"], ["en/1.wav", "zu/2.wav"]
    trials = Trials(labels, np.eye(2), labels, ids, statuses=["no_speech", "ok"])
    write_scores(tmp_path / "scores.tsv", trials)
    assert measure(read_trials(tmp_path, tmp_path / "scores.tsv")).accuracy == 0.5


def test_a_language_named_like_a_field_keeps_its_scores(read):
    trials = read("a en\nb spk\n", "segmentid,en,spk,speaker\na,1,0,7\nb,0,1,8\n")
    assert trials.languages == ["en", "spk"]
