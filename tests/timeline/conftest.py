import numpy as np
import pytest
from sounds import RATE, joined, read

from ulimi.timeline.stretches import Stretch


@pytest.fixture(scope="session")
def mixed(examples):
    """One synthetic voice, which switches near 4.9, 9.8 and 13.6 s."""
    return examples / "synthetic-english-spanish.opus"


@pytest.fixture(scope="session")
def mixed_samples(mixed):
    return read(mixed)[0]


@pytest.fixture(scope="session")
def conversation(common_voice):
    """A minute and a half of held-out speakers who take turns, and the turns."""
    turns = zip(*(common_voice("dev", code)[::3][:5] for code in ("de", "ja", "ru")), strict=True)
    utterances = [utterance for turn in turns for utterance in turn]
    clips = [joined([utterance]) for utterance in utterances]
    edges = np.cumsum([0, *map(len, clips)]) / RATE
    truth = [Stretch(*edges[i : i + 2], u.language) for i, u in enumerate(utterances)]
    return np.concatenate(clips), truth
