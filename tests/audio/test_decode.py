import http.server
import io
import os
import struct
import threading
import wave

import numpy as np
import pytest
from sounds import RATE, read, tone, write

from ulimi.audio.decode import open_audio
from ulimi.audio.excerpt import Excerpt
from ulimi.audio.files import HEADERLESS, find_files
from ulimi.errors import AudioError

FORMATS = {
    "a.wav": {},
    "b.wav": {"codec": "pcm_mulaw", "rate": 8000},
    "c.wav": {"codec": "pcm_s24le", "rate": 96_000},
    "a.flac": {"codec": "flac", "rate": 44_100},
    "a.mp3": {"codec": "libmp3lame", "rate": 22_050},
    "a.m4a": {"codec": "aac", "rate": 32_000},
    "a.aac": {"codec": "aac"},
    "a.opus": {"codec": "libopus", "rate": 48_000},
    "a.webm": {"codec": "libopus", "rate": 48_000},
    "a.aiff": {"codec": "pcm_s16be"},
    "a.au": {"codec": "pcm_s16be"},
    "a.caf": {"codec": "pcm_s16be"},
    "a.w64": {},
    "a.wma": {"codec": "wmav2"},
    "a.ts": {"codec": "mp2"},
    "a.mp4": {"codec": "aac", "video": True},
    "a.mkv": {"codec": "flac", "video": True},
    "a.ulaw": {"codec": "pcm_mulaw", "rate": 8000, "container": "mulaw"},
}


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


@pytest.mark.parametrize("name", FORMATS)
def test_formats_decode_to_the_same_sound(tmp_path, name):
    (samples,) = read(write(tmp_path / name, tone(2, 700), **FORMATS[name]))
    assert len(samples) / RATE == pytest.approx(2, abs=0.15)
    assert pitch(samples) == pytest.approx(700, abs=2)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.m4a", "a.aac", "a.opus", "a.webm"])
def test_seeking_in_a_long_file_finds_the_right_second(tmp_path, name):
    staircase = np.concatenate([tone(1, 300 + 20 * second) for second in range(140)])
    with open_audio(Excerpt(write(tmp_path / name, staircase, **FORMATS[name]))) as audio:
        assert audio.duration == pytest.approx(140, abs=0.2)
        for second in (77, 0, 139, 5):
            (samples,) = audio.read(second, second + 0.9)
            assert len(samples) == pytest.approx(0.9 * RATE, abs=2)
            assert pitch(samples) == pytest.approx(300 + 20 * second, abs=3)


@pytest.mark.parametrize("name", ["123_1pcle_shn", "123_2alaw", "123_2ulaw_shn"])
def test_sphere_equals_what_sph2pipe_gives(formats, name):
    expected = read(formats / f"sphere/expected/{name.removesuffix('_shn')}.wav")
    np.testing.assert_allclose(read(formats / f"sphere/{name}.sph"), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["123_1pcle_shn", "123_2alaw", "123_2ulaw_shn"])
def test_truncated_sphere_is_an_error(formats, name):
    content = (formats / f"sphere/{name}.sph").read_bytes()
    with pytest.raises(AudioError, match="truncated"):
        read(io.BytesIO(content[: len(content) // 2]))


def test_raw_gsm_matches_its_wav(prompts):
    coded, plain = (
        read(prompts / f"en_US_f_Allison/vm-intro.{kind}")[0] for kind in ("gsm", "wav")
    )
    assert np.corrcoef(coded[: len(plain)], plain[: len(coded)])[0, 1] > 0.9


@pytest.mark.parametrize("suffix", [".gsm", ".mp3", ".txt", ".m3u8", ".jpg", ""])
def test_content_outranks_the_suffix(tmp_path, suffix):
    path = write(tmp_path / "a.flac", tone(1, 500), "flac").rename(tmp_path / f"b{suffix}")
    assert pitch(read(path)[0]) == pytest.approx(500, abs=2)


def test_sixteen_channels_stay_apart(tmp_path):
    channels = np.stack([tone(1, 200 + 100 * channel) for channel in range(16)])
    found = [pitch(channel) for channel in read(write(tmp_path / "a.wav", channels))]
    assert found == pytest.approx(range(200, 1800, 100), abs=2)


def test_files_of_different_rates_joined_end_to_end(tmp_path):
    parts = [
        write(tmp_path / f"{r}.aac", tone(2, 600), "aac", r).read_bytes() for r in (16000, 32000)
    ]
    (samples,) = read(io.BytesIO(b"".join(parts)))
    assert [pitch(samples[:RATE]), pitch(samples[-RATE:])] == pytest.approx([600, 600], abs=3)


@pytest.mark.parametrize("name", ["a.opus", "a.ts"])
def test_streams_whose_clocks_start_again_are_heard_whole(tmp_path, name):
    parts = [
        write(tmp_path / name, tone(seconds, hertz), **FORMATS[name]).read_bytes()
        for seconds, hertz in [(5, 400), (135, 600), (4, 800)]
    ]
    with open_audio(Excerpt(io.BytesIO(b"".join(parts)), end=1000)) as audio:
        assert audio.duration == pytest.approx(144, abs=0.5)
        found = [pitch(audio.read(second, second + 1)[0]) for second in (142, 1, 70)]
    assert found == pytest.approx([800, 400, 600], abs=3)


def test_a_webm_that_starts_late_is_not_truncated(tmp_path):
    path = write(tmp_path / "a.webm", tone(2, 500), **FORMATS["a.webm"], begin=100)
    assert read(path).shape[1] / RATE == pytest.approx(2, abs=0.1)


def test_amr_pauses_last_as_long_as_they_did():
    speech, comfort_noise, nothing = b"\x3c" + bytes(31), b"\x44" + bytes(5), b"\x7c"
    content = b"#!AMR\n" + 25 * speech + 10 * (comfort_noise + 9 * nothing) + 25 * speech
    assert read(io.BytesIO(content)).shape[1] / RATE == pytest.approx(3, abs=0.01)


def test_an_aiff_from_a_pipe_has_no_true_size(tmp_path):
    content = bytearray(write(tmp_path / "a.aiff", tone(1, 500), "pcm_s16be").read_bytes())
    for chunk, offset, size in [(b"FORM", 4, 0x7F000050), (b"COMM", 10, 0x3F800000)]:
        struct.pack_into(">I", content, content.index(chunk) + offset, size)  # as SoX writes
    struct.pack_into(">I", content, content.index(b"SSND") + 4, 0x7F000008)
    assert read(io.BytesIO(content)).shape == (1, RATE)


def test_a_wav_from_a_pipe_has_no_true_size(tmp_path):
    content = bytearray(write(tmp_path / "a.wav", tone(1, 500)).read_bytes())
    struct.pack_into("<I", content, content.index(b"data") + 4, 0xFFFFFFFF)
    reading, writing = os.pipe()
    os.write(writing, content)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        assert read(pipe).shape == (1, RATE)


@pytest.mark.parametrize("seconds", [6, 140])
@pytest.mark.parametrize(
    "kind", ["wav", "flac", "mp3", "m4a", "opus", "webm", "mkv", "aiff", "au", "caf", "w64", "wma"]
)
def test_half_a_file_is_an_error(tmp_path, kind, seconds):
    name = f"a.{kind}"
    path = write(tmp_path / name, tone(seconds, 500), **FORMATS[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(AudioError, match=f"{name}: .*truncated"):
        read(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"RIFF\x24\x10\0\0WAVEfmt ", "truncated"),
        (b"Dear reader,\n" * 300, "not audio|no audio"),
        (np.random.default_rng(0).bytes(50_000), "not audio|no audio|damaged"),
    ],
    ids=["empty", "header", "text", "random"],
)
@pytest.mark.parametrize("suffix", [".wav", ".mp3"])
def test_what_is_not_audio_names_the_file_and_the_cause(tmp_path, content, cause, suffix):
    (path := tmp_path / f"bad{suffix}").write_bytes(content)
    with pytest.raises(AudioError, match=f"bad{suffix}: .*({cause})"):
        read(path)


def test_text_is_not_raw_gsm(tmp_path):
    (path := tmp_path / "bad.gsm").write_text("Dear reader,\n" * 300)
    with pytest.raises(AudioError, match="not audio"):
        read(path)


def test_a_wav_without_samples_is_an_error(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
    with pytest.raises(AudioError, match="no audio samples"):
        read(tmp_path / "a.wav")


@pytest.mark.parametrize("recognised", [True, False])
@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.mp3\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile real.mp3\n",
    ],
)
def test_playlists_are_not_followed(tmp_path, monkeypatch, playlist, recognised):
    if not recognised:  # FFmpeg itself must be unable to follow one that the message misses
        monkeypatch.setattr("ulimi.audio.decode.inspect", lambda file: file)
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    monkeypatch.chdir(tmp_path)
    write(tmp_path / "real.mp3", tone(1, 500), "libmp3lame")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/real.mp3"
        (path := tmp_path / "list.m3u8").write_text(playlist.format(url=url))
        with pytest.raises(AudioError, match="playlist" if recognised else "list.m3u8"):
            read(path)
        server.shutdown()
    assert requests == []


def test_folders_are_searched_through_links_but_not_in_circles(tmp_path):
    for name in ("a/one.WAV", "a/notes.txt", "a/._one.wav", ".trash/two.wav", "b/c/three.mp3"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b/c/up").symlink_to(tmp_path)
    assert find_files(tmp_path) == [tmp_path / "a/one.WAV", tmp_path / "b/c/three.mp3"]


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    clean = write(tmp_path / "clean.wav", tone(1, 440))
    content = clean.read_bytes()
    assert b"Lavf" in content
    (tagged := tmp_path / "tagged.wav").write_bytes(content.replace(b"Lavf", b"caf\xe9"))
    np.testing.assert_array_equal(read(tagged), read(clean))


@pytest.mark.parametrize("suffix", HEADERLESS)
def test_every_headerless_suffix_opens_without_a_warning(tmp_path, suffix):
    (path := tmp_path / f"a{suffix}").write_bytes(b"\xd5" * 33 * 100)
    assert read(path).size


@pytest.mark.parametrize("seconds", [12, 140])
@pytest.mark.parametrize("options", [{"skip": range(3, 8)}, {"video": True, "begin": 8}])
def test_a_gap_in_the_timestamps_or_a_late_track_is_silence(tmp_path, seconds, options):
    path = write(tmp_path / "a.mkv", tone(seconds, 440), "pcm_s16le", 8000, **options)
    with open_audio(Excerpt(path)) as audio:
        assert audio.duration == pytest.approx(seconds + options.get("begin", 0), abs=0.1)
        for start in (0, 5):
            samples = audio.read(start, 10)[0, (5 - start) * RATE :]
            assert len(samples) == pytest.approx(5 * RATE, abs=200)
            assert np.flatnonzero(np.abs(samples) > 0.1)[0] / RATE == pytest.approx(3, abs=0.1)
