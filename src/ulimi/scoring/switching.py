"""A hidden Markov model of a recording whose language changes now and then.

Before each piece of speech the language is drawn again with a chance h, from the languages'
weights w, so that

    P(this = b | last = a) = (1 − h)·[a = b] + h·w_b.

That form makes a step cost as much as there are languages, and not its square.
"""

from dataclasses import dataclass

import numpy as np

from ulimi.units import Floats, Ints

_FLOOR = 1e-4  # no single piece can rule a language out
_RARE = 0.02  # the weight of a language that is spoken only once or twice
_SHORTLIST = 2.0  # the log likelihood that a language must add to be considered at all
_COST = 1.5  # what a language must add, for each factor of e in the length of a recording
_USUAL = 25  # pieces in a minute
_COMMON = 0.25  # a language with less weight than this says too little about the bias
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Chain:
    """Pieces of speech in order. `scores` is [pieces, languages] of normalised log likelihoods.

    `trust`, from 0 to 1, scales each piece's scores, and `hazards` is h before each piece.
    """

    scores: Floats
    trust: Floats
    hazards: Floats

    def likelihoods(self) -> Floats:
        return np.asarray((np.exp(self.scores) + _FLOOR) ** self.trust[:, None])


def step(belief: Floats, hazard: float, weights: Floats) -> Floats:
    """The chances of this piece's language, from those of the last one's."""
    return np.asarray((1 - hazard) * belief + hazard * weights)


def posteriors(likelihoods: Floats, hazards: Floats, weights: Floats) -> Floats:
    """[pieces, languages], by the forward-backward algorithm."""
    forward, backward = np.empty(likelihoods.shape), np.ones(likelihoods.shape)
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


def log_evidence(
    likelihoods: Floats, hazards: Floats, sets: Ints, weights: Floats, doubt: Floats | None = None
) -> Floats:
    """[sets]: the log likelihood of all the pieces, given each row's languages and weights.

    `doubt` multiplies each piece's likelihood for the last language of every row.
    """
    belief, total = weights, np.zeros(len(sets))
    for t, likelihood in enumerate(likelihoods):
        belief = step(belief, hazards[t], weights) * likelihood[sets]
        if doubt is not None:
            belief[:, -1] *= doubt[t]
        scale = belief.sum(axis=1)
        belief /= scale[:, None]
        total += np.log(scale)
    return total


def find_languages(chain: Chain, log_prior: Floats, handicap: float) -> tuple[list[int], Floats]:
    """The few languages that a recording holds, and their weights.

    Languages are added while that makes the recording likelier. But a voice can sound a little
    more like a neighbouring language all through a recording, and that adds up. So each must
    then keep its place on centred scores, with a `handicap` on every piece. Only a clear contrast
    between its pieces and the others overcomes that.
    """
    likelihoods, hazards = chain.likelihoods(), chain.hazards
    chosen = [int((np.log(likelihoods).sum(axis=0) + log_prior).argmax())]
    weights: Floats = np.ones(1)
    while others := [column for column in range(len(log_prior)) if column not in chosen]:
        sets = np.array([[*chosen, column] for column in others] * 2)
        share = np.repeat([_RARE, 1 / sets.shape[1]], len(others))[:, None]
        tried = np.hstack([weights * (1 - share), share])
        gains = log_evidence(likelihoods, hazards, sets, tried)
        gains -= log_evidence(likelihoods, hazards, np.array([chosen]), weights[None])
        gains += log_prior[sets[:, -1]] - log_prior[others].max()
        if gains[best := gains.argmax()] < _SHORTLIST:
            break
        chosen = sets[best].tolist()
        weights = _reweigh(likelihoods[:, chosen], hazards, tried[best])

    doubt = np.exp(-handicap * chain.trust)
    # The longer a recording, the likelier that some part of it is misheard.
    cost = max(-1.0, _COST * np.log(len(hazards) / _USUAL))
    while len(chosen) > 1:
        turns = np.array([np.roll(np.arange(len(chosen)), -1 - i) for i in range(len(chosen))])
        rest = weights[turns[:, :-1]]
        rest /= rest.sum(axis=1, keepdims=True)
        fair = _centred(np.log(np.exp(chain.scores[:, chosen]) + _FLOOR), chain, weights)
        worth = log_evidence(fair, hazards, turns, weights[turns], doubt) + log_prior[chosen]
        without = log_evidence(fair, hazards, turns[:, :-1], rest)
        if not (failing := worth - without < cost).any():
            break
        weakest = np.where(failing, without - log_prior[chosen], -np.inf).argmax()
        chosen = [chosen[index] for index in turns[weakest, :-1]]
        weights = _reweigh(likelihoods[:, chosen], hazards, rest[weakest])
    return chosen, weights


def label(chain: Chain, chosen: list[int], weights: Floats) -> Floats:
    """[pieces, chosen]: the chance of each language."""
    fair = _centred(chain.scores[:, chosen].clip(-50), chain, weights)
    return posteriors(fair, chain.hazards, weights)


def _centred(scores: Floats, chain: Chain, weights: Floats) -> Floats:
    """Likelihoods for the scores of a few languages.

    An accent or a channel favours one language throughout. So each language's scores are
    centred between their mean where it is spoken and their mean where it is not.
    """
    scores = scores - scores.mean(axis=1, keepdims=True, dtype=float)
    trust, bias = chain.trust[:, None], np.zeros(len(weights))
    for _ in range(_ROUNDS):
        chances = posteriors(np.exp((scores - bias) * trust), chain.hazards, weights)
        sides = np.stack([chances, 1 - chances]) * trust
        bias = np.minimum(1, weights.min() / _COMMON) * (
            (sides * scores).sum(axis=1) / (sides.sum(axis=1) + 1e-3)
        ).mean(axis=0)
    return np.asarray(np.exp((scores - bias) * trust))


def _reweigh(likelihoods: Floats, hazards: Floats, weights: Floats) -> Floats:
    """Each language's share of the places where a language may be drawn."""
    for _ in range(_ROUNDS):
        draws = hazards @ posteriors(likelihoods, hazards, weights) + 0.1
        weights = draws / draws.sum()
    return weights
