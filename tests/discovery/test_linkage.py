import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from seenbefore.arrays import unit
from seenbefore.discovery.linkage import average_linkage, neighbours


def together(clusters):
    return np.equal.outer(clusters, clusters)


@pytest.mark.parametrize("seed", range(5))
def test_linkage_equals_scipys(seed):
    points = unit(np.random.default_rng(seed).normal(size=(150, 6)))
    expected = fcluster(linkage(points, "average", "cosine"), 1 - 0.4, "distance")
    assert (together(average_linkage(points, np.ones(150), 0, 0.4)) == together(expected)).all()


def test_linkage_keeps_anchors_apart_and_survives_ties():
    clusters = average_linkage(unit(np.ones((40_000, 3))), np.ones(40_000), 3, 0.5)
    assert clusters[:3].tolist() == [0, 1, 2] and set(clusters) == {0, 1, 2}


def test_neighbours_are_those_of_a_full_sort():
    points = np.random.default_rng(0).normal(size=(60, 5))
    assert (neighbours(points[:9], points, 4)[0] == np.argsort(-points[:9] @ points.T)[:, :4]).all()
