import numpy as np
import pytest

from ulimi.evaluation.trials import Trials


@pytest.fixture(scope="session")
def simulate():
    """Calibrated Gaussian scores. The labels depend on the sizes alone, not on the seed."""

    def simulate(clips=200, languages="abcd", spoken=None, gap=2.0, seed=0, **fields):
        truth = np.random.default_rng(clips).integers(spoken or len(languages), size=clips)
        evidence = np.random.default_rng(seed).normal(size=(clips, len(languages)))
        evidence[np.arange(clips), truth] += gap
        labels, ids = [languages[i] for i in truth], [f"clip{i}" for i in range(clips)]
        return Trials(list(languages), gap * evidence, labels, ids, **fields)

    return simulate
