"""Each formula against a slow version written straight from it."""

import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power, orth
from vectors import clusters

from seenbefore import priors
from seenbefore.scoring import patch_matching, whitening
from seenbefore.scoring.roc import oscr
from seenbefore.scoring.scorers import kernel
from seenbefore.scoring.scorers.base import References, Settings
from seenbefore.scoring.scorers.prototype import PrototypeScorer


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("width", [8, 60])
def test_whitening(width):
    examples, origin = clusters([5, 1, 9, 4], width), np.full(width, 0.1)
    centres = np.array([examples.vectors[examples.labels == c].mean(axis=0) for c in range(4)])
    residuals = examples.vectors - centres[examples.labels]
    scatter, eye = residuals.T @ residuals, np.eye(width)
    whiten = fractional_matrix_power(eye + scatter / (0.01 * np.trace(scatter)), -0.5).real
    span = orth(whiten @ (centres - centres.mean(axis=0)).T)
    expected = (examples.vectors - origin) @ whiten @ (eye + priors.CLASS_STRESS * span @ span.T)
    fitted = whitening.Whitening.fit(examples, 0.01, origin, stress=priors.CLASS_STRESS)
    np.testing.assert_allclose(fitted(examples.vectors), expected, atol=1e-6)
    axes = np.random.default_rng(0).normal(size=(len(fitted.origin), 3))
    narrowed = (examples.vectors - fitted.origin) @ fitted.onto(axes)
    np.testing.assert_allclose(narrowed, expected @ axes, atol=1e-5)


@pytest.mark.parametrize("sizes", [[1], [3, 1, 2], [60, 3, 200]])
def test_kernel_and_prototype_scorers(sizes):
    examples, queries = clusters(sizes, 12), clusters([3], 12, seed=1).vectors
    points, labels = examples.vectors, examples.labels
    references = References(points, labels)
    compared = references.compare(queries)
    by_kernel, by_prototype = (
        s(references, Settings())(compared) for s in (kernel.KernelScorer, PrototypeScorer)
    )

    def k(a, b):
        return np.exp(priors.KERNEL_SHARPNESS * (cosine(a, b) - 1))

    for row, query in enumerate(queries):
        near = sorted(range(len(points)), key=lambda i: -cosine(query, points[i]))[:32]
        gram = [
            [k(points[i], points[j]) + priors.KERNEL_RIDGE * (i == j) for j in near] for i in near
        ]
        weights = np.linalg.inv(gram) @ [k(query, points[i]) for i in near]
        length = max(
            np.sqrt(query @ query / (points**2).sum(axis=1).mean()), priors.KERNEL_SHORTEST_QUERY
        )
        for label, size in enumerate(sizes):
            own, n, r = points[labels == label], min(size, 32), priors.KERNEL_OF_CLASSMATES
            best = max(cosine(query, point) for point in own)
            total = weights[labels[near] == label].sum() * (1 + (n - 1) * r) / (n * r)
            assert by_kernel[row, label] == pytest.approx(
                total / length + priors.KERNEL_TIE_BREAK * best
            )
            centre = sum(point / np.linalg.norm(point) for point in own)
            assert by_prototype[row, label] == pytest.approx(
                0.7 * cosine(query, centre) + 0.3 * best
            )


@pytest.mark.parametrize("recurs", [False, True])
@pytest.mark.parametrize("query", range(4))  # later ones meet what earlier ones left remembered
def test_shortfall(query, recurs):
    patches = np.random.default_rng(0).integers(-60, 60, (4, 5, 7, 6)).astype(np.int8)

    def match(image, others, y, x):
        window = patches[others][:, max(0, y - 2) : y + 3, max(0, x - 2) : x + 3]
        return (window.astype(int) @ patches[image, y, x]).max() / 127**2

    shown = [row for row in range(4) if row != query]
    shortfall = patch_matching.PatchMatcher(patches[shown]).shortfall(
        patches[query], [2, 0, 1], recurs
    )
    for y, x in np.ndindex(5, 7):
        usual = np.mean([match(a, [b for b in shown if b != a], y, x) for a in shown])
        assert shortfall[y, x] == pytest.approx(usual - match(query, shown, y, x), abs=1e-5)


@pytest.mark.parametrize("softness", [0, 0.5])
def test_oscr(softness):
    random = np.random.default_rng(0)
    known, unknown = (random.integers(0, 8, n).astype(float) for n in (30, 20))  # with ties
    named, weights = random.random(30) < 0.8, (random.random(30), random.random(20))
    leads = known[:, None] - unknown
    wins = named[:, None] * (1 + (np.tanh(leads / softness) if softness else np.sign(leads))) / 2
    assert oscr(known, named, unknown, softness=softness) == pytest.approx(wins.mean())
    weighted = np.average(wins, weights=np.outer(*weights))
    assert oscr(known, named, unknown, weights, softness) == pytest.approx(weighted)
