import numpy as np
from hypothesis import settings

from seenbefore.scoring.examples import Examples


def clusters(sizes, width, seed=0):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    vectors = random.normal(size=(len(sizes), width))[labels]
    return Examples(labels, vectors + 0.7 * random.normal(size=vectors.shape))


few_cases = settings(max_examples=40, deadline=None, derandomize=True, database=None)
