"""The views to start from, which needs no second example of any class.

    crowding = (distance from an image to its cropped copy) / (to the nearest other class)

in the encoder's main view. Near 0, that view tells the classes apart. Higher, they are varieties of
one thing, and colour and texture help. Near 1, the view sees a single kind of thing (a plate, a
form, a label) and only its layout can differ.
"""

from collections.abc import Sequence

import numpy as np

from seenbefore import priors
from seenbefore.encoders.spec import COLOUR, View

Weights = dict[View, float]


def first_guess(
    views: Sequence[View], originals: np.ndarray, copies: np.ndarray, labels: np.ndarray
) -> Weights:
    """`views` has the main view first. In that view, `originals` (n, width) holds some examples
    and `copies` the mean of each one's cropped copies."""
    moved = 1 - (originals * copies).sum(axis=1).mean()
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
    helpers = (
        [view for view in views if view.encoder != main.encoder]
        if share > priors.LEAST_HELP
        else []
    )
    return {main: 1.0} | {
        view: share * (priors.COLOUR_WEIGHT if view == COLOUR else priors.HELPER_WEIGHT)
        for view in helpers
    }
