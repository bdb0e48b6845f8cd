"""Each measure against scikit-learn, SciPy or a case worked by hand."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon, mahalanobis
from scipy.special import softmax
from sklearn import metrics
from sklearn.decomposition import PCA
from vectors import clusters

from seenbefore.evaluation.closed_set import closed_set_metrics, subsets
from seenbefore.evaluation.comparison import McNemar
from seenbefore.evaluation.densities import axis_for, density
from seenbefore.evaluation.geometry import ClassGaussians, measure_geometry
from seenbefore.evaluation.intervals import bootstrap, proportion
from seenbefore.evaluation.open_set import open_set_metrics
from seenbefore.evaluation.outcomes import Outcomes
from seenbefore.scoring.examples import Examples

NAMES, GROUPS = list("abcdef"), ["x", "x", "y", "y", "y", None]
TRAINED = np.array([True, False, True, True, False, False])


def outcomes(truth, similarities, scores=None, threshold=1.5):
    scores = similarities if scores is None else scores
    rows, known = np.arange(len(truth)), truth >= 0
    best, score = similarities.argmax(axis=1), scores.max(axis=1)
    by_class = similarities[known], scores[known]
    return Outcomes(threshold, rows, truth, best, score, np.ones(len(rows)), rows, *by_class)


@pytest.fixture
def case():
    random = np.random.default_rng(0)
    truth = random.choice(7, 400, p=np.array([9, 1, 2, 3, 4, 5, 6]) / 30) - 1
    return truth, random.normal(size=(400, 6)) + 2 * (truth[:, None] == np.arange(6))


@pytest.mark.parametrize("confidences", [False, True])
@pytest.mark.parametrize("subset", ["all", "trained", "added", "added among all"])
@pytest.mark.filterwarnings("ignore:y_pred contains")
def test_naming(case, subset, confidences):
    truth, logits = case
    asked, offered = subsets(TRAINED, 6)[subset]
    given = outcomes(truth, logits, softmax(logits, axis=1) if confidences else logits)
    ours = closed_set_metrics(given, NAMES, GROUPS, asked, offered, confidences)

    rows, columns = (truth >= 0) & asked[truth], np.flatnonzero(offered)
    truth, scores = truth[rows], logits[rows][:, columns]
    scores = softmax(scores, axis=1) if confidences else scores
    best = columns[scores.argmax(axis=1)]
    assert ours.accuracy.value == pytest.approx(metrics.accuracy_score(truth, best))
    assert ours.mean_accuracy.value == pytest.approx(metrics.balanced_accuracy_score(truth, best))
    assert ours.top[2] == pytest.approx(
        metrics.top_k_accuracy_score(truth, scores, k=2, labels=columns)
    )
    averages = [
        metrics.average_precision_score(truth == c, scores[:, i])
        for i, c in enumerate(columns)
        if asked[c]
    ]
    assert ours.mean_average_precision == pytest.approx(np.mean(averages))
    assert np.mean(ours.precision[1:]) == pytest.approx(np.mean(averages), abs=0.01)
    matrix = metrics.confusion_matrix(truth, best, labels=range(6))
    assert set(ours.confusion) == {
        (NAMES[a], NAMES[b], matrix[a, b]) for a, b in np.argwhere(matrix)
    }
    groups = np.array(GROUPS)
    assert ours.group_accuracy == pytest.approx((groups[truth] == groups[best])[truth < 5].mean())


def test_the_thesis_case_of_one_dominant_class():
    truth = np.array([0] * 90 + [1] * 5 + [2] * 5)
    everyone = np.ones(3, bool)
    given = outcomes(truth, np.tile([1.0, 0, 0], (100, 1)))
    ours = closed_set_metrics(given, NAMES[:3], [None] * 3, everyone, everyone, False)
    assert (ours.accuracy.value, ours.mean_accuracy.value) == pytest.approx((0.9, 1 / 3))


def test_rejection(case):
    truth, logits = case
    given = outcomes(truth, logits.round(1))  # with ties
    ours, known, score = open_set_metrics(given), truth >= 0, given.score
    separation = ours.separation
    assert separation.auroc.value == pytest.approx(metrics.roc_auc_score(known, score))
    last_if_wrong = np.where(known & (given.best != truth), -9, score)
    assert separation.oscr.value == pytest.approx(metrics.roc_auc_score(known, last_if_wrong))
    false, true, _ = metrics.roc_curve(known, score, drop_intermediate=False)
    assert separation.false_accepts_at_95.value == pytest.approx(false[true >= 0.95].min())
    assert separation.best_balanced_accuracy == pytest.approx((1 + true - false).max() / 2)
    balanced = metrics.balanced_accuracy_score(known, score >= 1.5)
    assert separation.balanced_accuracy.value == pytest.approx(balanced)
    for row in ours.thresholds:
        answers = np.where(score >= row.threshold, given.best, -1)
        assert row.right == pytest.approx((answers == truth)[known].mean())
        assert row.unknown_rejected == pytest.approx((answers == truth)[~known].mean())
        assert row.right + row.wrong + row.rejected == pytest.approx(1)


def test_intervals():
    hits = np.arange(400) < 300
    wilson, resampled = proportion(hits), bootstrap(lambda rows: hits[rows].mean(), 400)
    assert (wilson.low, wilson.high) == pytest.approx((0.7053, 0.7899), abs=1e-4)
    assert (resampled.low, resampled.high) == pytest.approx((wilson.low, wilson.high), abs=0.01)
    assert bootstrap(lambda rows: 1, 30).low == pytest.approx(0.9)


def test_mcnemar():
    ours, theirs = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [50, 9, 2, 7], axis=1).astype(bool)
    assert McNemar.of(ours, theirs) == McNemar(9, 2, pytest.approx(2 * (1 + 11 + 55) / 2**11))
    assert McNemar.of(ours, ours).p == 1


def test_density():
    values = np.random.default_rng(0).normal(size=50)
    axis = axis_for(values)
    np.testing.assert_allclose(density(values, axis), stats.gaussian_kde(values)(axis))
    two = density(np.r_[values, 30], axis := np.linspace(-30, 60, 900), np.r_[np.zeros(50, int), 1])
    assert np.trapezoid(two[axis > 15], axis[axis > 15]) == pytest.approx(0.5, abs=0.01)


def test_angles_worked_by_hand():
    centres = Examples(np.arange(2), np.array([[2.0, 0], [0, 3]]))
    turns = np.array([0.1, -0.3, np.pi / 2 + 0.6])
    queries = Examples(np.array([0, 0, 1]), np.column_stack([np.cos(turns), np.sin(turns)]))
    space = ClassGaussians(centres)
    ours = measure_geometry(space, space.distances(queries), np.ones(2, bool))
    assert (ours.spread.maad, ours.spread.stdaad) == pytest.approx((0.4, 0.08**0.5))
    assert (ours.centre_norms, ours.grr, ours.spectrum) == ([2, 3], None, None)


def test_geometry_of_gaussian_classes():
    every = clusters([600] * 4, 5)
    every = Examples(every.labels, every.vectors * [1, 2, 3, 4, 9])
    examples, queries = every[::2], every[1::2]
    space = ClassGaussians(examples)
    ours = measure_geometry(space, space.distances(queries), np.array([1, 1, 0, 1], bool))

    own = {c: examples.vectors[examples.labels == c] for c in (0, 1, 3)}
    deviations = {c: PCA().fit(own[c]).explained_variance_ ** 0.5 for c in own}
    np.testing.assert_allclose(
        ours.spectrum, np.mean([d / d.sum() for d in deviations.values()], 0)
    )
    for found, pick in ((ours.grr, np.median), (ours.grr_lower_bound, np.max)):
        radius = {c: pick(deviations[c]) * stats.chi.ppf(0.999, 5) for c in own}
        ratios = [
            np.linalg.norm(own[a].mean(0) - own[b].mean(0)) / (radius[a] + radius[b])
            for a, b in itertools.combinations(own, 2)
        ]
        assert found == pytest.approx(np.mean(ratios), rel=1e-4)
    distances = [
        mahalanobis(query, own[c].mean(0), np.linalg.inv(np.cov(own[c].T)))
        for c in own
        for query in queries.vectors[queries.labels == c]
    ]
    spread, axis = ours.spread, np.linspace(0, 8, 999)
    assert spread.kolmogorov_smirnov == pytest.approx(
        stats.kstest(distances, stats.chi(5).cdf)[0], abs=1e-4
    )
    apart = jensenshannon(stats.gaussian_kde(distances)(axis), stats.chi.pdf(axis, 5), base=2)
    assert spread.jensen_shannon_similarity == pytest.approx(1 - apart, abs=0.005)
