import gzip
import json

import pytest

from ulimi.corpus.reading import read_corpus
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError

STEREO = {"type": "file", "channels": [0, 1], "source": "audio/call.wav"}
RECORDING = {"id": "call", "sources": [STEREO], "sampling_rate": 8000, "duration": 60}
SUPERVISION = {
    "id": "s1",
    "recording_id": "call",
    "start": 1.0,
    "duration": 2.5,
    "channel": 1,
    "language": "zu",
    "speaker": "thandi",
    "text": "yebo",
    "custom": {"snr": 12.5},
}


def lines(*records):
    return gzip.compress("".join(json.dumps(record) + "\n" for record in records).encode())


def cut(recording=None, **supervision):
    return {
        "id": "c1",
        "start": 10,
        "duration": 5,
        "channel": 1,
        "supervisions": [SUPERVISION | supervision],
        "recording": RECORDING | (recording or {}),
        "type": "MonoCut",
    }


def test_supervisions_and_recordings_find_each_other(write, tmp_path):
    audio = write("audio/call.wav")
    recordings = write("manifests/x_recordings_train.jsonl.gz", lines(RECORDING))
    supervisions = write("manifests/x_supervisions_train.jsonl", json.dumps(SUPERVISION))
    for path in (recordings, supervisions, tmp_path / "manifests"):
        (utterance,) = read_corpus(path)
        assert utterance == Utterance(audio, "zu", "thandi", "yebo", 1, 3.5, 1, id="s1")
        assert utterance.columns == {"snr": "12.5"}
    recordings.unlink()
    with pytest.raises(CorpusError, match="need their recordings"):
        read_corpus(supervisions)


def test_a_supervision_counts_from_its_cut_and_stays_inside_it(write):
    path = write("cuts.jsonl.gz", lines(cut(), cut(start=-1, duration=9)))
    assert [(u.start, u.end) for u in read_corpus(path)] == [(11, 13.5), (10, 15)]


def test_a_channel_is_looked_up_among_the_sources(write):
    sources = [
        {"type": "file", "channels": [0], "source": "left.wav"},
        {"type": "file", "channels": [1], "source": "right.wav"},
        {"type": "command", "channels": [2], "source": "sph2pipe -f wav -p -c 2 a.sph"},
    ]
    cuts = [cut({"sources": sources}), cut({"sources": sources}, channel=2), cut(channel=[0, 1])]
    found = [(u.path.name, u.channel) for u in read_corpus(write("cuts.jsonl.gz", lines(*cuts)))]
    assert found == [("right.wav", None), ("a.sph", 1), ("call.wav", None)]


def test_a_folder_of_manifests_gives_one_split(write, tmp_path):
    for split in ("train", "dev"):
        write(f"x_cuts_{split}.jsonl.gz", lines(cut(id=split)))
    assert [u.id for u in read_corpus(tmp_path, split="train")] == ["train"]
    assert [u.id for u in read_corpus(tmp_path, split="test")] == ["dev"]


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (cut(language=None), "has no language"),
        (cut(channel=5), "has channel 5"),
        (cut(start=None), "not a time"),
        (cut(start=1e999), "not a time"),
        (cut({"transforms": [{"name": "Speed"}]}), "transform Speed"),
        (cut({"sources": [STEREO | {"type": "url"}]}), "type 'url'"),
        ({"type": "MixedCut", "tracks": []}, "MixedCut"),
        ({"type": "MonoCut"}, "'start' is missing"),
    ],
)
def test_a_cut_that_is_not_a_part_of_a_file_is_refused(write, faulty, message):
    with pytest.raises(CorpusError, match=f"line 2: .*{message}"):
        read_corpus(write("cuts.jsonl.gz", lines(cut(), faulty)))


def test_a_truncated_download_is_refused(write):
    with pytest.raises(CorpusError, match="cannot be read"):
        read_corpus(write("cuts.jsonl.gz", lines(cut())[:-20]))
