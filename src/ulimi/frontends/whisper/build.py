"""Turning Whisper's weights into the graph that Ulimi runs."""

from pathlib import Path

import numpy as np

from ulimi.audio.decode import open_audio
from ulimi.audio.excerpt import Excerpt
from ulimi.frontends.whisper.graph import identifying_graph, priming_graph
from ulimi.frontends.whisper.padding import Padding, hide_speech, merge
from ulimi.frontends.whisper.spectrum import FRAME, POSITIONS, power_spectrum
from ulimi.frontends.whisper.weights import Weights
from ulimi.runtime import start_session
from ulimi.units import Arrays

# Three synthetic phrases of one second each. Padding that follows synthetic speech serves as well
# as padding that follows real speech, and better than padding that follows noise.
_PRIMING = Path(__file__).with_name("priming.flac")
_PHRASES = 3
# Cached padding holds up to `small`. With it `turbo` hears English in everything.
_DEEPEST = 12


def build(weights: Weights, quantised: bool) -> bytes:
    cached = weights.encoder_layers <= _DEEPEST
    return identifying_graph(weights, _prime(weights, quantised) if cached else None, quantised)


def _prime(weights: Weights, quantised: bool) -> Padding:
    """Run the plain encoder on padded phrases, and average what it computes for the padding."""
    with open_audio(Excerpt(_PRIMING)) as audio:
        phrases = np.array_split(audio.read(0, audio.duration)[0], _PHRASES)
    session = start_session(priming_graph(weights, quantised), threads=0)
    names = [output.name for output in session.get_outputs()]
    means: Arrays = dict.fromkeys(names, np.zeros(1, np.float32))
    for phrase in phrases:
        outputs = session.run(names, {"power": power_spectrum(phrase, POSITIONS)})
        for name, rows in zip(names, outputs, strict=True):
            means[name] = means[name] + hide_speech(rows, len(phrase) // FRAME + 2) / _PHRASES
    layers = [merge(means[f"keys{i}"], means[f"values{i}"]) for i in range(weights.encoder_layers)]
    return Padding(layers, means["frames"])
