"""A hidden Markov model of a recording whose language changes now and then.

Between two pieces of speech the language is drawn again with a chance h, from the languages'
weights w, so that

    P(next = b | last = a) = (1 − h)·[a = b] + h·w_b.

That form makes a step cost as much as there are languages, and not its square.
"""

import numpy as np

from ulimi.units import Floats, Ints


def step(belief: Floats, hazard: float, weights: Floats) -> Floats:
    """The chances of the next piece's language, from those of the last one's."""
    return np.asarray((1 - hazard) * belief + hazard * weights)


def posteriors(likelihoods: Floats, hazards: Floats, weights: Floats) -> Floats:
    """[pieces, languages], by the forward-backward algorithm. `hazards[t]` precedes piece t."""
    forward, backward = np.empty_like(likelihoods), np.ones_like(likelihoods)
    belief = weights
    for t, likelihood in enumerate(likelihoods):
        belief = step(belief, hazards[t], weights) * likelihood
        forward[t] = belief = belief / belief.sum()
    for t in range(len(likelihoods) - 1, 0, -1):
        ahead = likelihoods[t] * backward[t]
        ahead = (1 - hazards[t]) * ahead + hazards[t] * (weights @ ahead)
        backward[t - 1] = ahead / ahead.sum()
    both = forward * backward
    return np.asarray(both / both.sum(axis=1, keepdims=True))


def log_evidence(likelihoods: Floats, hazards: Floats, sets: Ints) -> Floats:
    """[sets]: the recording's log likelihood if it held just the languages of each row."""
    belief = weights = np.full(sets.shape, 1 / sets.shape[1])
    total = np.zeros(len(sets))
    for likelihood, hazard in zip(likelihoods, hazards, strict=True):
        belief = step(belief, hazard, weights) * likelihood[sets]
        scale = belief.sum(axis=1)
        belief /= scale[:, None]
        total += np.log(scale)
    return total


def find_languages(likelihoods: Floats, hazards: Floats, costs: Floats) -> list[int]:
    """The few languages that a recording holds. Each must add more than its cost."""
    chosen: list[int] = []
    best = -np.inf
    while others := [column for column in range(len(costs)) if column not in chosen]:
        sets = np.array([[*chosen, column] for column in others])
        worth = log_evidence(likelihoods, hazards, sets) - costs[sets].sum(axis=1)
        if worth.max() <= best:
            break
        chosen, best = sets[worth.argmax()].tolist(), worth.max()
    return chosen
