"""From a window's patches to boxes, with linear maps alone.

Each patch says whether it lies on a subject, whether it lies near that subject's centre, and how
far it is to the subject's four edges, as in FCOS (Tian et al., 2019). The surest patch and those
that agree with it vote for a box.
"""

from dataclasses import dataclass

import numpy as np

from seenbefore import priors
from seenbefore.arrays import sigmoid
from seenbefore.detection.geometry import around, iou, shared_areas, sides
from seenbefore.encoders.pooling import Basis

# Stored finders depend on these, so a change must have them learnt anew.
NEIGHBOUR_CHANNELS = 24
RUN_GAIN = 10  # against the penalty on weights, which these few inputs hardly need
RUN_BREADTH = 5  # patches

SMALLEST_SIDE = 0.2  # patches
MOST_BOXES = 200  # in a window


@dataclass(frozen=True)
class Head:
    """The last row of each of the three maps is its bias."""

    mean: np.ndarray  # (channels,)
    axes: np.ndarray  # (channels, reduced channels)
    inside: np.ndarray  # (inputs + 1,): the logit of lying on a subject
    central: np.ndarray  # the same, near its centre
    reach: np.ndarray  # (inputs + 10, 4): log(1 + patches to each edge)

    def boxes(self, patches: np.ndarray, least: float) -> np.ndarray:
        """(boxes, 5): edges in patches, and a confidence of at least `least`; the surest first."""
        rows, columns, _ = patches.shape
        inputs, middles = (
            with_neighbours(patches, self.mean, self.axes),
            cell_centres(rows, columns),
        )
        chances = sigmoid(affine(inputs, self.central)).ravel()
        reach = np.expm1(affine(with_runs(inputs, self.inside), self.reach)).reshape(-1, 4)
        votes = np.hstack([middles - reach[:, :2], middles + reach[:, 2:]])
        valid = (chances > least / 2) & (sides(votes) > SMALLEST_SIDE).all(axis=1)
        votes, chances, middles = votes[valid], chances[valid], middles[valid]
        found, free = list[np.ndarray](), chances >= least
        while free.any() and len(found) < MOST_BOXES:
            leader = np.argmax(chances * free)
            agreeing = iou(votes[leader], votes) > priors.VOTES_AGREE
            box = np.average(votes, axis=0, weights=chances**2 * agreeing)
            found.append(np.append(box, chances[leader]))
            within = ((box[:2] < middles) & (middles < box[2:])).all(axis=1)
            free &= ~within & (iou(box, votes) <= priors.VOTE_USED)
            free[leader] = False
        return np.reshape(found, (-1, 5))


def affine(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    flat = inputs.reshape(-1, inputs.shape[-1]) @ weights[:-1] + weights[-1]
    return flat.reshape(inputs.shape[:-1] + weights.shape[1:])


def cell_centres(rows: int, columns: int) -> np.ndarray:
    """(rows * columns, 2): x and y."""
    return np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5


def coverage(rows: int, columns: int, boxes: np.ndarray) -> np.ndarray:
    """(patches, boxes): the share of each patch in each box, or of a smaller box in the patch."""
    cells = around(cell_centres(rows, columns), np.ones(2))
    return shared_areas(cells, boxes) / sides(boxes).clip(1e-6, 1).prod(axis=1)


def with_neighbours(patches: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Each patch, reduced, with the main channels of the four beside it."""
    own = Basis(mean, axes).reduce(patches)
    wide = np.pad(own[..., :NEIGHBOUR_CHANNELS], ((1, 1), (1, 1), (0, 0)), "edge")
    beside = wide[:-2, 1:-1], wide[2:, 1:-1], wide[1:-1, :-2], wide[1:-1, 2:]
    return np.concatenate([own, *beside], axis=-1)


def with_runs(inputs: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Adds how far the subject seems to go on from each patch, in each direction: along the
    patch's own line, and along the longest line near it. A patch alone cannot tell an animal's
    extent, which varies with its pose."""
    mask = sigmoid(2 * affine(inputs, inside))
    runs = []
    for turns in range(4):
        turned = np.rot90(mask, turns)
        run = np.zeros_like(turned)
        for row in range(1, len(run)):
            run[row] = turned[row - 1] * (1 + run[row - 1])
        wide = np.pad(run, ((0, 0), (RUN_BREADTH // 2,) * 2))
        longest = np.lib.stride_tricks.sliding_window_view(wide, RUN_BREADTH, axis=1).max(axis=-1)
        runs += [np.log(1.5 + np.rot90(each, -turns)) for each in (run, longest)]
    return np.concatenate([inputs, RUN_GAIN * np.stack([*runs, mask], axis=-1)], axis=-1)
