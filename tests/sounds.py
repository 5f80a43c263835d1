"""Making recordings for tests."""

import av
import numpy as np

from ulimi.audio.decode import open_audio
from ulimi.audio.excerpt import Excerpt

RATE = 16_000


def read(path):
    with open_audio(Excerpt(path)) as audio:
        return audio.read(0, audio.duration)


def write(
    path,
    samples,
    codec="pcm_s16le",
    rate=RATE,
    container=None,
    bit_rate=0,
    video=False,
    begin=0,
    skip=(),
):
    """Write 16 kHz samples, [time] or [channels, time]. A list of them makes several tracks.

    The seconds in `skip` are left out, as a gap in the timestamps.
    """
    tracks = [np.atleast_2d(t) for t in (samples if isinstance(samples, list) else [samples])]
    with av.open(str(path), "w", container) as output:
        picture = output.add_stream("mpeg4", rate=1, width=16, height=16) if video else None
        streams = [
            output.add_stream(codec, rate, layout=_layout(track), bit_rate=bit_rate or 48_000)
            for track in tracks
        ]
        if picture:
            output.mux(picture.encode(av.VideoFrame(16, 16, "yuv420p")) + picture.encode())
        for stream, track in zip(streams, tracks, strict=True):
            for start in range(0, track.shape[1], RATE):
                block = np.ascontiguousarray(track[:, start : start + RATE].T, "f4").reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(block, "flt", _layout(track))
                frame.sample_rate, frame.pts = RATE, begin * RATE + start
                packets = stream.encode(frame)
                output.mux([] if start // RATE in skip else packets)
            output.mux(stream.encode())
    return path


def _layout(track):
    return {1: "mono", 2: "stereo", 6: "5.1", 16: "hexadecagonal"}[len(track)]


def joined(utterances):
    """Clips end to end, at one level."""
    clips = [read(utterance.path)[0] for utterance in utterances]
    return np.concatenate([0.5 * clip / np.abs(clip).max() for clip in clips])


def lasting(samples, seconds):
    return np.resize(samples, int(seconds * RATE))


def tone(seconds, *hertz):
    time = np.arange(int(seconds * RATE)) / RATE
    return 0.2 * sum(np.sin(2 * np.pi * frequency * time) for frequency in hertz)


def not_speech(kind, seconds):
    noise = np.random.default_rng(0).standard_normal(int(seconds * RATE))
    time = np.arange(len(noise)) / RATE
    return {
        "silence": lambda: 0 * noise,
        "dither": lambda: np.rint(noise) / 32768,
        "noise": lambda: 0.1 * noise,
        "rumble": lambda: np.convolve(noise, np.full(80, 0.02), "same"),
        "hum": lambda: tone(seconds, 50, 100, 150, 250),
        "ring tone": lambda: tone(seconds, 440, 480) * (time % 6 < 2),
        "busy tone": lambda: tone(seconds, 480, 620) * (time % 1 < 0.5),
        "key tones": lambda: tone(seconds, 770, 1336) * (time % 0.3 < 0.15),
    }[kind]()


NOT_SPEECH = ["silence", "dither", "noise", "rumble", "hum", "ring tone", "busy tone", "key tones"]
