"""A rough print of a voice and its microphone, for corpora that name no speakers."""

from dataclasses import dataclass

import numpy as np

from ulimi.frontends.base import FrontEnd
from ulimi.frontends.recording import Recording
from ulimi.frontends.whisper.spectrum import FRAME, power_spectrum
from ulimi.units import Arrays, Floats


@dataclass(frozen=True)
class Voice(FrontEnd):
    """The mean log spectrum of the loud frames (the voice) and of the quiet ones (the room)."""

    def hear(self, recording: Recording) -> list[Arrays]:
        if recording.is_lattice:
            return [{} for _ in recording.lattices]
        return [{"print": _print(window)} for window in recording.windows]


def _print(samples: Floats) -> Floats:
    power = power_spectrum(samples, -(-len(samples) // FRAME))
    by_loudness = np.log(power[np.argsort(power.sum(axis=1))] + 1e-9)
    count = len(by_loudness)
    quiet, loud = by_loudness[: count // 5 + 1], by_loudness[count // 2 :]
    return np.concatenate([loud.mean(axis=0), quiet.mean(axis=0)]).astype(np.float16)
