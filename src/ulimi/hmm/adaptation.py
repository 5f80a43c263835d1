"""Maximum-likelihood linear regression (MLLR) of the means, after Leggetter and Woodland (1995).

    μ' = W ξ,  with ξ = (μ, 1)

With diagonal variances each row of W has a closed form, from each Gaussian's γ and θ(x):

    (G_i + τ I) w_i = k_i + τ e_i,    G_i = Σ γ ξ ξᵀ / σ²_i,    k_i = Σ θ(x)_i ξ / σ²_i

A few seconds of speech cannot fix some 1,600 numbers, so τ draws W towards the identity.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ulimi.hmm.gaussians import Mixtures, parts_of
from ulimi.hmm.graph import transcript_graph
from ulimi.hmm.model import Hmms
from ulimi.hmm.trellis import sweep
from ulimi.units import Floats

PRIOR = 200.0
"""τ, in frames."""


def adapt(
    hmms: Hmms, heard: Iterable[tuple[Floats, Sequence[Sequence[int]]]], prior: float = PRIOR
) -> Hmms:
    """Models for one speaker, from their frames and the units of each token on the best path."""
    moments = hmms.mixtures.zeros()
    for frames, words in heard:
        graph = hmms.bind(*transcript_graph(words, hmms.tying.roots.shape[1], pauses=False))
        projected = hmms.projection(frames)
        if found := sweep(hmms.mixtures, graph, projected):
            hmms.mixtures.accumulate(moments, projected, found.times, found.states, found.chances)
    return replace(hmms, mixtures=regress(hmms.mixtures, moments, prior))


def regress(mixtures: Mixtures, moments: Floats, prior: float) -> Mixtures:
    """Every mean moved by the one W that best fits these moments."""
    used = moments[:, 0] > 0
    counts, sums, _ = parts_of(moments[used])
    extended = np.c_[mixtures.means, np.ones(len(used))]
    seen, precisions = extended[used], 1 / mixtures.variances[used]
    width = mixtures.means.shape[1]
    grams = np.stack([seen.T * weights @ seen for weights in (counts * precisions).T])
    targets = (sums * precisions).T @ seen + prior * np.eye(width, width + 1)
    rows = np.linalg.solve(grams + prior * np.eye(width + 1), targets[..., None])[..., 0]
    return replace(mixtures, means=extended @ rows.T)
