"""From a recording to its timeline."""

import numpy as np

from ulimi.audio.activity import FRAME, find_speech, normalise
from ulimi.audio.decode import open_audio
from ulimi.audio.excerpt import Excerpt
from ulimi.errors import AudioError
from ulimi.identifier import Identifier
from ulimi.parallel import count_cores
from ulimi.scoring.switching import find_languages, posteriors
from ulimi.timeline.hearing import score
from ulimi.timeline.stretches import Stretch, Timeline
from ulimi.units import SAMPLE_RATE


def segment(identifier: Identifier, excerpt: Excerpt) -> Timeline:
    spans, scores = [], []
    with open_audio(excerpt) as audio:
        if excerpt.channel is not None and not 0 <= excerpt.channel < audio.channels:
            raise AudioError(f"no channel {excerpt.channel}: it has {audio.channels}")
        for start in np.arange(0, audio.duration - 0.1, 16.0):
            block = audio.read(start, start + 16)
            if not np.isfinite(block).all():
                raise AudioError("its samples are not all finite numbers")
            sound = block.mean(axis=0) if excerpt.channel is None else block[excerpt.channel]
            edges = np.flatnonzero(np.diff(find_speech(normalise(sound)), prepend=0, append=0))
            windows = []
            for first, last in (edges.reshape(-1, 2) * FRAME).clip(0, len(sound)):
                cuts = np.linspace(first, last, 2 + (last - first) // 48000).astype(int)
                for a, b in zip(cuts, cuts[1:], strict=False):
                    spans.append((float(start + a / SAMPLE_RATE), float(start + b / SAMPLE_RATE)))
                    windows.append(sound[a:b])
            if windows:
                scores.append(score(identifier, windows, count_cores(identifier.jobs)))
    stretches: list[Stretch] = []
    if spans:
        likelihoods = np.exp(np.concatenate(scores)) + 1e-5
        hazards = np.full(len(spans), 0.2)
        found = find_languages(likelihoods, hazards, 3 - identifier.choice.log_prior)
        chances = posteriors(likelihoods[:, found], hazards, np.full(len(found), 1 / len(found)))
        for (begin, end), row in zip(spans, chances, strict=True):
            language = identifier.languages[found[row.argmax()]]
            if stretches and stretches[-1].language == language and begin - stretches[-1].end < 2:
                begin = stretches.pop().start
            stretches.append(Stretch(begin, end, language, float(row.max())))
    return Timeline(excerpt.name, audio.duration, tuple(stretches), excerpt.channel)
