import pytest

from ulimi.corpus.pipes import Source, parse_pipe
from ulimi.corpus.reading import read_corpus
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError


@pytest.fixture
def data(write):
    write("wav/my call.wav")
    write("sph/b.sph")
    write(
        "data/train/wav.scp", "r1 wav/my call.wav\nr2 sph2pipe -f wav -c 2 -t 10:20 sph/b.sph |\n"
    )
    write("data/train/segments", "u1 r1 0.5 -1 1\nu2 r2 1.5 4\n")
    write("data/train/utt2lang", "u1 Cape Afrikaans\r\nu2\tzu\r\n")
    write("data/train/utt2spk", "u1 u1\nu2 thandi\n")
    write("data/train/utt2dur", "u1 3\nu2 2.5\n")
    return write("data/train/text", "u1\nu2 sawubona baba\n").parent


def test_segments_count_from_the_start_of_the_piped_audio(data, tmp_path):
    utterances = read_corpus(data)
    assert utterances == [
        Utterance(tmp_path / "wav/my call.wav", "Cape Afrikaans", start=0.5, channel=1, id="u1"),
        Utterance(tmp_path / "sph/b.sph", "zu", "thandi", "sawubona baba", 11.5, 14, 1, id="u2"),
    ]
    assert utterances[1].columns == {"duration": "2.5"}
    assert read_corpus(data / "wav.scp") == read_corpus(data.parent) == utterances


def test_without_segments_each_recording_is_an_utterance(data):
    (data / "segments").unlink()
    (data / "utt2lang").write_text("r1 en\nr2 zu\n")
    assert [(u.id, u.start, u.end) for u in read_corpus(data)] == [("r1", 0, None), ("r2", 10, 20)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("utt2lang", "u1 en\n", "no language for the utterance 'u2'"),
        ("utt2lang", "u1 en\nu2 zu\nu3 zu\n", "no audio .* such as 'u3'"),
        ("utt2lang", "u1 en\nu1 zu\n", "utt2lang, line 2: 'u1' is also on line 1"),
        ("segments", "u1 r1 0\n", "segments, line 1: expected"),
        ("segments", "u1 r9 0 1\n", "segments, line 1: the recording 'r9'"),
        ("wav.scp", "r1 all.ark:17\n", "wav.scp, line 1: audio inside an archive"),
    ],
)
def test_faults_name_their_file(data, name, content, message):
    (data / name).write_text(content)
    with pytest.raises(CorpusError, match=message):
        read_corpus(data)


def test_a_command_is_never_run(data, tmp_path):
    (data / "wav.scp").write_text(f"r1 touch {tmp_path / 'ran'} |\n")
    with pytest.raises(CorpusError, match=r"wav\.scp, line 1: .*calls 'touch'"):
        read_corpus(data)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("/opt/sph2pipe_v2.5/sph2pipe -f wav -p -c 1 a.sph |", Source("a.sph", channel=0)),
        ("sph2pipe -t :10.05 -c2 a.sph|", Source("a.sph", 0, 10.05, 1)),
        ("sph2pipe -t 4: a.sph |", Source("a.sph", 4)),
        ("flac -c -d -s 'a b#1.flac' |", Source("a b#1.flac")),
        ("flac -cds --skip=1:00.5 --until=+0:02 a.flac |", Source("a.flac", 60.5, 62.5)),
        ("sox a.mp3 -r 16000 -c 1 -b 16 -t wav - 2>/dev/null |", Source("a.mp3")),
        ("sox -t wav a.wav -t wav - remix 2 trim 1.5 2 rate -v 8k |", Source("a.wav", 1.5, 3.5, 1)),
        ("sox a.wav -t wav - trim 1:00 =1:02 |", Source("a.wav", 60, 62)),
        ("sph2pipe -c 2 -t 5:9 a | sox - -t wav - remix 1 trim 1 30 |", Source("a", 6, 9, 1)),
    ],
)
def test_a_pipe_is_a_part_of_its_file(command, source):
    assert parse_pipe(command) == source


@pytest.mark.parametrize(
    "command",
    [
        "ffmpeg -i a.m4a -f wav - |",
        "sox a.wav -t wav - speed 1.1 |",
        "sox a.wav -t wav - trim 8000s |",
        "sox a.wav -t wav - trim 0 1 2 3 |",
        "sox a.wav -t wav - remix 1,2 |",
        "sox -m a.wav b.wav -t wav - |",
        "sox -t raw -r 8000 a.raw -t wav - |",
        "sph2pipe -s 0:8000 a.sph |",
        "flac -cd --skip=8000 a.flac |",
        "flac -cd a.flac | wav-reverberate - - |",
        "flac -cd a.flac; true |",
        "flac -cd $DATA/a.flac |",
        "|",
    ],
)
def test_a_pipe_that_would_give_other_audio_is_refused(command):
    with pytest.raises(ValueError, match="never run"):
        parse_pipe(command)
