"""Fusion and calibration in one step, by multiclass logistic regression.

With each system's scores s_k for a clip that holds d seconds of speech, the log likelihoods are

    ℓ = Σ_k a_k · (d / 4 s)^(p_k) · s_k + b,        a_k > 0,

so the same score may count for more, or less, in a longer clip. After Brümmer and van Leeuwen,
"On calibration of language recognition scores" (2006), with the duration term added.

Real errors are less rare than that model says when one language is far ahead: a loan word, an
accent, a wrong label. And some languages are named wrongly more often than others. So ℓ is then
multiplied by g · (1 + lead)^(−c), where g belongs to the best language, and the lead is its lead
over the second. That changes no ranking.
"""

from dataclasses import dataclass, replace

import numpy as np

from ulimi.units import Bools, Floats, Ints, Seconds

_TYPICAL: Seconds = 4.0
# Standard deviations of the priors that keep a fit on a few dozen clips sensible.
_SCALE_PRIOR = 2.0
_POWER_PRIOR = 0.3
_OFFSET_PRIOR = 0.15
_GAIN_PRIOR = 0.2


def log_softmax(scores: Floats) -> Floats:
    """Log probabilities along the last axis. SciPy's takes too long to import."""
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def log_duration(seconds: Floats, span: tuple[Seconds, Seconds]) -> Floats:
    """log(d / 4 s), held within the durations that a fit has seen."""
    return np.asarray(np.log(np.clip(seconds, *span) / _TYPICAL))


def span_of(seconds: Floats) -> tuple[Seconds, Seconds]:
    shortest, longest = np.maximum(np.quantile(seconds, [0.02, 0.98]), 0.1)
    return float(shortest), float(longest)


@dataclass(frozen=True, eq=False)
class Fusion:
    """`scales` (a) and `powers` (p) are [systems], `offsets` (b) and `gains` (g) [languages]."""

    scales: Floats
    powers: Floats
    offsets: Floats
    gains: Floats
    span: tuple[Seconds, Seconds] = (_TYPICAL, _TYPICAL)
    caution: float = 0.0

    def weights(self, seconds: Floats) -> Floats:
        """[systems, clips]: what each system's scores are multiplied by."""
        growth = np.outer(self.powers, log_duration(seconds, self.span))
        return np.asarray(self.scales[:, None] * np.exp(growth))

    def apply(self, scores: Floats, seconds: Floats) -> Floats:
        """[systems, clips, languages] scores as [clips, languages] log likelihoods."""
        return _temper(self.combine(scores, seconds), self.gains, self.caution)

    def widened(self, places: Ints, count: int) -> "Fusion":
        """For `count` languages, among which the present ones have these places."""
        offsets, gains = np.zeros(count), np.full(count, np.median(self.gains))
        offsets[places], gains[places] = self.offsets, self.gains
        return replace(self, offsets=offsets, gains=gains)

    def combine(self, scores: Floats, seconds: Floats) -> Floats:
        return np.asarray(np.einsum("kn,knl->nl", self.weights(seconds), scores) + self.offsets)


def _lead(combined: Floats) -> Floats:
    second, best = np.partition(combined, -2, axis=1)[:, -2:].T
    return np.asarray(best - second)


def _temper(combined: Floats, gains: Floats, caution: float) -> Floats:
    factor = gains[combined.argmax(axis=1)] * (1 + _lead(combined)) ** -caution
    return np.asarray((combined - combined.max(axis=1, keepdims=True)) * factor[:, None])


def fit_fusion(scores: Floats, seconds: Floats, truth: Ints, *, equal: bool = False) -> Fusion:
    """Fit to held-out [systems, clips, languages] scores, with every language weighing the same.

    With `equal`, the systems' scores are standardised and summed, and only the sum is calibrated.
    """
    from scipy.optimize import minimize

    systems, clips, languages = scores.shape
    scores = scores - scores.mean(axis=2, keepdims=True)
    spread = np.maximum(scores.std(axis=(1, 2)), 1e-12)
    scores = scores / spread[:, None, None]
    if equal:
        scores = scores.mean(axis=0, keepdims=True)
    free = len(scores)

    sizes = np.bincount(truth, minlength=languages)
    weight = clips / np.count_nonzero(sizes) / sizes[truth]
    # Laplace's rule of succession: n clips without an error show an error rate near 1 / (n + 2).
    doubt = 1 / (clips + 2)
    target = np.full((clips, languages), doubt / (languages - 1))
    target[np.arange(clips), truth] = 1 - doubt

    span = span_of(seconds)
    duration = log_duration(seconds, span)
    prior = np.repeat([_SCALE_PRIOR, _POWER_PRIOR, _OFFSET_PRIOR], [free, free, languages])
    # Offsets would only learn which languages are missing from the data.
    moves = np.repeat([1.0, float(sizes.all())], [2 * free, languages])

    def cost(parameters: Floats) -> tuple[float, Floats]:
        log_scales, powers, offsets = np.split(parameters, [free, 2 * free])
        fusion = Fusion(np.exp(log_scales), powers, offsets, np.ones(languages), span)
        posterior = log_softmax(fusion.combine(scores, seconds))
        error = weight[:, None] * (np.exp(posterior) - target)
        pull = np.einsum("nl,knl->kn", error, scores) * fusion.weights(seconds)
        gradient = np.concatenate([pull.sum(axis=1), pull @ duration, error.sum(axis=0)])
        loss = np.square(parameters / prior).sum() / 2 - weight @ (target * posterior).sum(axis=1)
        return float(loss) / clips, (gradient + parameters / prior**2) * moves / clips

    bounds = [(-12.0, 12.0)] * free + [(-3.0, 3.0)] * free + [(-10.0, 10.0)] * languages
    best = minimize(cost, np.zeros(len(prior)), jac=True, method="L-BFGS-B", bounds=bounds).x
    log_scales, powers, offsets = np.split(best, [free, 2 * free])
    fusion = Fusion(np.exp(log_scales), powers, offsets, np.ones(languages), span)
    gains, caution = _fit_temper(fusion.combine(scores, seconds), target, weight, sizes > 0)
    return replace(
        fusion,
        scales=fusion.scales / spread * free / systems,
        powers=np.resize(powers, systems),
        gains=gains,
        caution=caution,
    )


def _fit_temper(
    combined: Floats, target: Floats, weight: Floats, present: Bools
) -> tuple[Floats, float]:
    """The gains and the caution. A language with no clips has the gain that all share."""
    from scipy.optimize import minimize

    winners, log_lead = combined.argmax(axis=1), np.log1p(_lead(combined))
    prior = np.repeat([_POWER_PRIOR, _GAIN_PRIOR], [2, len(present)])

    def cost(parameters: Floats) -> tuple[float, Floats]:
        tempered = _temper(combined, np.exp(parameters[0] + parameters[2:]), parameters[1])
        posterior = log_softmax(tempered)
        pull = weight * ((np.exp(posterior) - target) * tempered).sum(axis=1)
        own = np.bincount(winners, pull, len(present)) * present
        gradient = np.concatenate([[pull.sum(), -pull @ log_lead], own]) + parameters / prior**2
        loss = np.square(parameters / prior).sum() / 2 - weight @ (target * posterior).sum(axis=1)
        return float(loss) / len(weight), gradient / len(weight)

    bounds = [(-2.0, 2.0), (0.0, 0.7)] + [(-2.0, 2.0)] * len(present)
    best = minimize(cost, np.zeros(len(prior)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.exp(best[0] + best[2:]), float(best[1])
