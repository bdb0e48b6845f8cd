"""The views to start from, which needs no second example of any class.

    crowding = (distance from an image to its cropped copy) / (to the nearest other class)

in the encoder's main view. Near 0, that view tells the classes apart. Higher, they are varieties of
one thing, and colour and texture help. Near 1, the view sees a single kind of thing (a plate, a
form, a label) and only its layout can differ.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from seenbefore import priors
from seenbefore.encoders.spec import COLOUR, View

Weights = dict[View, float]


def first_guess(
    views: Sequence[View], originals: np.ndarray, crops: Iterator[np.ndarray], labels: np.ndarray
) -> Weights:
    """`views` has the main view first. In that view, `originals` (n, width) holds some examples,
    and `crops` gives rounds of a cropped copy of each. It takes no more than it needs."""
    distances = np.zeros(0)
    for copies in crops:
        distances = np.r_[distances, 1 - (originals * copies).sum(axis=1)]
        doubt = priors.CROWDING_ERRORS * distances.std() / len(distances) ** 0.5
        low, guess, high = (
            _guess(views, originals, distances.mean() + step, labels) for step in (-doubt, 0, doubt)
        )
        if len(distances) >= priors.FEWEST_CROPS and low == high:
            break
    return guess


def _guess(
    views: Sequence[View], originals: np.ndarray, moved: float, labels: np.ndarray
) -> Weights:
    others = np.where(labels[:, None] != labels, 1 - originals @ originals.T, np.inf)
    gap = max(others.min(axis=1).mean(), 1e-6)
    main = views[0]
    grids = [view for view in views if view.pooling == "grid"]
    if main in grids or (
        grids and moved / min(gap, priors.WIDEST_GAP_OF_DESIGNS) > priors.CROWDING_OF_DESIGNS
    ):
        return dict.fromkeys(grids[:2], 1.0)
    share = float(
        np.interp(
            moved / min(gap, priors.WIDEST_GAP_OF_VARIETIES), priors.CROWDING_OF_VARIETIES, (0, 1)
        )
    )
    return with_helpers(views, share) if share > priors.LEAST_HELP else {main: 1.0}


def with_helpers(views: Sequence[View], share: float) -> Weights:
    """The main view, and those of other encoders at that `share` of their full weights."""
    return {views[0]: 1.0} | {
        view: share * (priors.COLOUR_WEIGHT if view == COLOUR else priors.HELPER_WEIGHT)
        for view in views
        if view.encoder != views[0].encoder
    }
