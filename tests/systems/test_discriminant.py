import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ulimi.systems.discriminant import Metric, accumulate


def test_two_languages_get_fishers_direction_in_standard_deviations():
    random = np.random.default_rng(0)
    labels = np.repeat(["a", "b"], 3000)
    vectors = random.standard_normal((6000, 5)) @ random.standard_normal((5, 5))
    vectors[labels == "b"] += random.standard_normal(5)
    found = accumulate(vectors.astype("f4"), labels, np.ones(6000))
    metric = Metric(found.covariance, np.sqrt(found.covariance.diagonal()), 1e-7)
    scores = metric.discriminant(found.means, found.means.mean(axis=0)).score(vectors)[:, 1]
    expected = LinearDiscriminantAnalysis().fit(vectors, labels).decision_function(vectors)
    np.testing.assert_allclose(
        scores, expected / expected[labels == "a"].std(), rtol=0.03, atol=0.01
    )


def test_a_weight_of_two_is_the_clip_twice():
    vectors = np.random.default_rng(1).standard_normal((6, 3), np.float32)
    weighted = accumulate(vectors, list("aaabbb"), np.array([2.0, 1, 1, 1, 1, 1]))
    repeated = accumulate(vectors[[0, *range(6)]], list("aaaabbb"), np.ones(7))
    np.testing.assert_allclose(weighted.means, repeated.means, atol=1e-6)
    np.testing.assert_allclose(weighted.covariance, repeated.covariance, atol=1e-6)
