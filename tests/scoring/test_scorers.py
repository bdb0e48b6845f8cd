import numpy as np
import pytest
from drawn import KNOWN, NAMES, plates
from scipy.spatial.distance import cdist, mahalanobis
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.neighbors import KNeighborsClassifier
from vectors import clusters

from seenbefore import SeenBeforeError
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.model import Model
from seenbefore.scoring.roc import best_balance
from seenbefore.scoring.scorers import SCORERS
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.scorers.gaussian import fit_gaussians
from seenbefore.tuning.confidence import best_scale
from seenbefore.tuning.validation import cross_validate

QUERIES = clusters([4, 4], 6, seed=3)


def scored(examples, queries=QUERIES, **settings):
    origin = np.zeros(examples.vectors.shape[1])
    return Model.fit(examples, Settings(**settings), origin).score(queries)


def members(examples):
    return [examples.vectors[examples.labels == c] for c in np.unique(examples.labels)]


def test_cosine_and_its_confidence():
    examples = clusters([3, 1, 7], 6)
    cosines = 1 - cdist(
        QUERIES.vectors, [each.mean(axis=0) for each in members(examples)], "cosine"
    )
    np.testing.assert_allclose(scored(examples, scorer="cosine").classes, cosines)
    confident = scored(examples, scorer="cosine", reject_by="confidence", scale=5)
    np.testing.assert_allclose(confident.score, softmax(5 * cosines, axis=1).max(axis=1))


@pytest.mark.parametrize(
    ("kind", "simplify"),
    [
        ("full", lambda c: c),
        ("diagonal", lambda c: np.diag(np.diag(c))),
        ("spherical", lambda c: np.eye(6) * np.trace(c) / 6),
    ],
)
def test_gaussians_of_many_samples_are_the_thesis_own(kind, simplify):
    plain = clusters([30, 40], 6)
    copies = plain.vectors[:, None] + np.random.default_rng(1).normal(size=(70, 10, 6)) * np.arange(
        6
    )
    scores = scored(Examples(plain.labels, plain.vectors, copies=copies), scorer=f"gaussian-{kind}")
    for label, own in enumerate(members(plain)):
        samples = np.vstack([own, *copies[plain.labels == label]])
        mean, covariance = samples.mean(axis=0), simplify(np.cov(samples.T))
        density = multivariate_normal(mean, covariance).logpdf(QUERIES.vectors)
        distances = [mahalanobis(q, mean, np.linalg.inv(covariance)) for q in QUERIES.vectors]
        np.testing.assert_allclose(
            scores.similarities[:, label], density + 3 * np.log(2 * np.pi), 1e-4
        )
        np.testing.assert_allclose(-scores.classes[:, label], distances, 1e-4)


def test_a_gaussian_of_fewer_samples_than_dimensions():
    samples, queries = members(clusters([5, 9], 50)), clusters([3], 50, seed=1).vectors
    shared = sum(np.trace(np.cov(s.T)) * (len(s) - 1) for s in samples) / 12 / 50
    own = 4 / 250
    covariance = own * np.cov(samples[0].T) + (1 - own) * shared * np.eye(50)
    gaussian = fit_gaussians(samples, "full")[0]
    expected = cdist(
        queries, [samples[0].mean(axis=0)], "mahalanobis", VI=np.linalg.inv(covariance)
    )
    np.testing.assert_allclose(gaussian.squared_distances(queries), expected[:, 0] ** 2)
    np.testing.assert_allclose(gaussian.variances, np.linalg.eigvalsh(covariance)[::-1])


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan"])
def test_neighbours(metric):
    examples = clusters([1, 8, 2, 8], 6)
    name = metric.replace("manhattan", "cityblock")
    means = [np.sort(cdist(QUERIES.vectors, own, name))[:, :3].mean(1) for own in members(examples)]
    np.testing.assert_allclose(
        -scored(examples, scorer=f"knn-{metric}").classes, np.transpose(means)
    )
    nearest = KNeighborsClassifier(1, metric=metric).fit(examples.vectors, examples.labels)
    ours = scored(examples, scorer=f"knn-{metric}", neighbours=1).best
    assert ours.tolist() == nearest.predict(QUERIES.vectors).tolist()


@pytest.mark.parametrize("scorer", ["cosine", "gaussian-full"])
def test_the_confidence_scale_is_near_the_best(scorer):
    examples, folds = clusters([10] * 20, 12), np.arange(200) % 5

    def balance(scale):
        tried = cross_validate(
            examples, folds, Settings(scorer, reject_by="confidence", scale=scale)
        )
        return best_balance(tried.known.scores, tried.hidden.scores)[0]

    others = [balance(scale) for scale in (1e-3, 0.03, 1, 30, 1000)]
    assert balance(best_scale(examples, folds, Settings(scorer))) >= max(others) - 0.01
    assert min(others) < max(others) - 0.05


@pytest.mark.parametrize("scorer", sorted(SCORERS.keys() - {"meta"}))
def test_every_scorer_works_in_a_gallery(gallery, scorer):
    known = [plate for design in (*KNOWN, 7) for plate in plates(design, 3)]
    unknown = [plates(design, 1)[0] for design in range(20, 40)]
    for reject_by in ("distance", "confidence"):
        choice = gallery.tune(scorer=scorer, reject_by=reject_by).choice
        assert (choice.scorer, choice.reject_by) == (scorer, reject_by)
        gallery.add(plates(7, 4, seed=0), NAMES[7])
        answers = list(gallery.classify(known))
        assert [a.nearest for a in answers] == [NAMES[d] for d in (*KNOWN, 7) for _ in range(3)]
        accepted = np.mean([a.label is not None for a in answers])
        rejected = np.mean([a.label is None for a in gallery.classify(unknown)])
        assert (accepted + rejected) / 2 > 0.75


def test_a_scorer_holds_until_auto(quick):
    default = quick.info().choice
    quick.tune(scorer="cosine")
    assert quick.tune(reject_by="confidence").choice.scorer == "cosine"
    assert quick.tune().choice.scorer == "cosine"
    assert quick.tune(scorer="auto").choice == default
    for wrong in ({"scorer": "svm"}, {"reject_by": "luck"}, {"scorer": "cosine", "neighbours": 3}):
        with pytest.raises(SeenBeforeError):
            quick.tune(**wrong)


def test_auto_clears_the_scorer_even_when_rejection_is_set_with_it(gallery):
    gallery.tune(scorer="cosine")
    choice = gallery.tune(scorer="auto", reject_by="confidence").choice
    assert (choice.scorer, choice.reject_by) == ("prototype", "confidence")
