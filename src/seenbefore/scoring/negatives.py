"""Lower the scores of a query that resembles an image of no class.

    share = 1 - (cosine distance to the nearest such image) / (1.25 * that to the nearest example)
    score = score - max(0, share) * |score|

It needs no scale, so it serves every scorer that judges each class on its own. Under the kernel
scorer these images take weight from the classes instead.
"""

import numpy as np

from seenbefore import priors

SAME = 1e-6  # a cosine distance that is only rounding


def lowered(scores: np.ndarray, to_negative: np.ndarray, to_example: np.ndarray) -> np.ndarray:
    """`scores` is (q, classes), and the others are each query's highest cosines."""
    share = 1 - (1 - to_negative).clip(SAME) / (priors.NEGATIVE_REACH * (1 - to_example).clip(SAME))
    return scores - share.clip(0)[:, None] * np.abs(scores)
