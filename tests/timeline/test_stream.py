import io
import json
import sys
import tracemalloc

import numpy as np
import pytest
from sounds import RATE, not_speech, read, write

import ulimi
from ulimi.audio.decode import resample
from ulimi.audio.live import Raw, read_live


def follow(chunks, rate=RATE, languages="en,es"):
    stream = ulimi.Stream("base", rate, languages)
    return [event for chunk in chunks for event in stream.feed(chunk)] + stream.close()


def test_it_decides_early_and_follows_each_switch(mixed_samples):
    events = follow(np.array_split(mixed_samples, 100))
    assert [(event.event, event.language) for event in events] == [
        ("decision", "en"),
        *(("switch", language) for language in ("es", "en", "es")),
    ]
    assert events[0].time < 2.5
    assert [event.start for event in events] == pytest.approx([0, 4.9, 9.8, 13.6], abs=0.6)
    assert all(event.start < event.time < event.start + 4 for event in events)


def test_chunks_make_no_difference(mixed_samples):
    samples = (resample(mixed_samples[None, : 9 * RATE], RATE, 44_100)[0] * 30_000).astype("i2")
    cuts = np.sort(np.random.default_rng(0).integers(len(samples), size=200))
    events = follow([samples], 44_100)
    assert len(events) == 2
    assert follow(np.split(samples, [0, 1, *cuts]), 44_100) == events


def test_too_little_speech_gets_its_best_guess_at_the_end(mixed_samples):
    stream = ulimi.Stream(languages="en,es")
    assert stream.feed(mixed_samples[: int(0.8 * RATE)]) == []
    assert [event.event for event in stream.close()] == ["decision"]
    with pytest.raises(ulimi.UlimiError, match="closed"):
        stream.feed(mixed_samples)


def test_a_caller_who_says_one_word_and_waits_gets_a_decision(prompts):
    stream = ulimi.Stream(languages="en,es")
    word = read(prompts / "en_US_f_Allison/goodbye.wav")[0]
    assert [event.language for event in stream.feed(np.pad(word, (0, 3 * RATE)))] == ["en"]


def test_the_channel_that_speaks_is_followed(mixed_samples, hold_music):
    speech = mixed_samples[: 9 * RATE]
    music, spanish = read(hold_music[0])[0, : len(speech)], np.arange(len(speech)) > 4.9 * RATE
    for sides in ([speech, -speech], [music, speech / 20], [speech * ~spanish, speech * spanish]):
        stream = ulimi.Stream(languages="en,es", channels=2)
        events = stream.feed(np.transpose(sides)) + stream.close()
        assert [event.language for event in events] == ["en", "es"]


def test_tones_and_hold_music_bring_no_event(hold_music):
    music = [read(track)[0, : 12 * RATE] for track in hold_music]
    assert follow([not_speech("silence", 2), not_speech("ring tone", 6), *music]) == []


def test_memory_does_not_grow(mixed_samples):
    stream, sizes = ulimi.Stream(languages="en,es"), []
    tracemalloc.start()
    for _ in range(4):
        stream.feed(mixed_samples)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[0] < mixed_samples.nbytes / 2


@pytest.mark.parametrize("chunk", [np.zeros((2, 9)), ["a"], [np.nan]])
def test_what_is_not_mono_samples_is_refused(chunk):
    with pytest.raises(ulimi.UlimiError):
        ulimi.Stream().feed(chunk)


class Trickle(io.BytesIO):
    def read1(self, size):
        return self.read(min(size, 301))


@pytest.mark.parametrize(
    ("container", "codec", "rate", "raw"),
    [
        ("wav", "pcm_s16le", 8000, None),
        ("wav", "pcm_f32le", 44_100, Raw("mulaw")),
        ("s16le", "pcm_s16le", RATE, None),
        ("mulaw", "pcm_mulaw", 8000, Raw("mulaw", 8000)),
        ("webm", "libopus", 48_000, None),
        ("adts", "aac", RATE, None),
    ],
)
def test_a_pipe_is_decoded_as_it_fills(container, codec, rate, raw, mixed_samples, tmp_path):
    data = write(tmp_path / "a", mixed_samples, codec, rate, container).read_bytes()
    chunks = read_live(pipe := Trickle(data), raw)
    first = next(chunks)
    assert pipe.tell() / len(data) * len(mixed_samples) < RATE
    samples = np.concatenate([first, *chunks])
    assert len(samples) == pytest.approx(len(mixed_samples), abs=0.2 * RATE)
    assert samples.std() == pytest.approx(mixed_samples.std(), rel=0.1)


def test_ctrl_c_is_not_lost_inside_the_decoder():
    class Interrupted(Trickle):
        def read1(self, size):
            if self.tell() > 50_000:
                raise KeyboardInterrupt
            return super().read1(size)

    with pytest.raises(KeyboardInterrupt):
        list(read_live(Interrupted(bytes(99_000))))


def test_the_command_reads_standard_input(command, monkeypatch, mixed_samples):
    def run(data, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return command("stream", "--languages", "en,es", *arguments)

    call = np.stack([0 * mixed_samples, mixed_samples], axis=1)[: 9 * RATE].tobytes()
    code, out, _ = run(call, "--raw", "f32le", "--channels", 2, "--channel", 1)
    assert (code, [json.loads(line)["language"] for line in out.splitlines()]) == (0, ["en", "es"])
    assert "No speech" in run(call, "--raw", "f32le", "--channels", 2, "--channel", 0)[2]
    assert [run(data)[0] for data in (b"", b"OggS\0" + bytes(999))] == [1, 1]
