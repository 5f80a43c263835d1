import gzip
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from fuzzing import damaged, damaged_records, fuzz, strictly
from hypothesis import given
from hypothesis import strategies as st

from ulimi.corpus.checks import check_corpus
from ulimi.corpus.reading import read_corpus
from ulimi.errors import CorpusError
from ulimi.evaluation.scorefiles import read_trials

pytestmark = strictly

_TABLE = b'path,language,start,duration,channel,text\na.wav,en,0:01.5,2,A,"a, b"\nb.wav,zu,0,1,1,\n'
_RECORDING = {
    "id": "r",
    "sampling_rate": 8000,
    "sources": [{"type": "file", "channels": [0, 1], "source": "a.wav"}],
    "transforms": [{"name": "Volume"}],
}
_SUPERVISION = {"id": "u", "recording_id": "r", "start": 0, "duration": 1, "channel": 1}
_SUPERVISION |= {"language": "en", "speaker": "s", "custom": {"age": 3}}
CORPORA = {
    "csv": {"c.csv": _TABLE},
    "gzip": {"c.csv.gz": gzip.compress(_TABLE, mtime=0)},
    "semicolons": {"c.csv": b"Title\nFile;Lang;Start;End\na.wav;en;1,5;1.002,5\nb.wav;zu;;\n"},
    "jsonl": {"c.jsonl": [{"audio": {"path": "a.wav"}, "lang": "en", "offset": 1, "duration": 2}]},
    "common voice": {"c.tsv": b"client_id\tpath\tsentence\tup_votes\tlocale\ns\ta\thi\t2\tsv-SE\n"},
    "fleurs": {"c.tsv": b"1\ta.wav\tHi\thi\th i\t16000\tMALE\n2\tb.wav\tHo\tho\th o\t800\tOTHER\n"},
    "kaldi": {
        "wav.scp": b"a sph2pipe -c 1 -t 1:9 a.wav |\n"
        b"b flac -cd --skip=0:01 --until=+0:05 b.wav | sox -t wav - - remix 1 trim 1 =3 |\n",
        "segments": b"u a 0 1.5 1\nv b 1 -1\n",
        "utt2lang": b"u en\nv zu\n",
        "utt2dur": b"u 1.5\nv 1\n",
    },
    "cuts": {
        "cuts.jsonl": [
            {"start": 1, "duration": 2, "recording": _RECORDING, "supervisions": [_SUPERVISION]}
        ]
    },
    "lhotse": {"supervisions.jsonl": [_SUPERVISION], "recordings.jsonl": [_RECORDING]},
}
TRIALS = {
    "tables": {
        "key.tsv": b"segmentid\tlanguage\tduration\nu\ten\t3\nv\tzu\t10\n",
        "scores.tsv": b"segmentid\ten\tzu\nu\t-1.5\t-inf\nv\t0\t2e1\n",
    },
    "plain": {"utt2lang": b"u en\nv zu\n", "scores.csv": b"id;en;zu\nu.wav;1,5;0\nv.wav;-2;1\n"},
    "jsonl": {
        "key.jsonl": [{"id": "u", "language": "en"}],
        "scores.jsonl": [{"segmentid": "u", "en": 1.5, "zu": -1}],
    },
}


def _as_bytes(content):
    return content if isinstance(content, bytes) else "\n".join(map(json.dumps, content)).encode()


def _damage(data, files):
    name = data.draw(st.sampled_from(list(files)))
    ways = damaged(_as_bytes(files[name]))
    if isinstance(files[name], list):
        ways = damaged_records(files[name]) | ways
    return files | {name: data.draw(ways)}


def _use(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (files | {"a.wav": b"a", "b.wav": b"b"}).items():
            Path(folder, name).write_bytes(_as_bytes(content))
        paths = [Path(folder, name) for name in files]
        if paths[-1].stem == "scores":
            assert (read_trials(*paths).scores < np.inf).all()
            return
        utterances = read_corpus(paths[0])
        for u in utterances:
            assert u.language
            assert np.isfinite([u.start, u.end or 0]).all()
        check_corpus(utterances)


SAMPLES = CORPORA | {f"scores, {name}": files for name, files in TRIALS.items()}


@pytest.mark.parametrize("form", SAMPLES)
def test_the_samples_are_valid(form):
    _use(SAMPLES[form])


@pytest.mark.parametrize("form", SAMPLES)
@fuzz(50)
@given(st.data())
def test_damage_gives_rows_or_a_corpus_error(form, data):
    with suppress(CorpusError):
        _use(_damage(data, SAMPLES[form]))
