"""The blend to start from, which needs no second example of any class.

    crowding = (distance from an image to its altered copy) / (to the nearest other class)

in the encoder's main view. Near 0, that view tells the classes apart. Higher, they are varieties of
one thing, and colour and texture help. Near 1, the view sees a single kind of thing (a plate, a
form, a label) and only its layout can differ.
"""

from collections.abc import Sequence

import numpy as np

from seenbefore.encoders.spec import COLOUR, View

Weights = dict[View, float]

VARIETIES = (0.16, 0.24)  # over this range of crowding, the helping views fade in
ONE_KIND = 0.5
# With few classes the nearest is far by chance, or missing. These gaps then stand in.
WIDEST_GAP_OF_VARIETIES, WIDEST_GAP_OF_ONE_KIND = 0.7, 0.3


def first_guess(
    views: Sequence[View], originals: np.ndarray, copies: np.ndarray, labels: np.ndarray
) -> Weights:
    """`views` has the main view first. In that view, `originals` (n, width) holds some examples
    and `copies` the mean of each one's altered copies."""
    moved = 1 - (originals * copies).sum(axis=1).mean()
    others = np.where(labels[:, None] != labels, 1 - originals @ originals.T, np.inf)
    gap = max(others.min(axis=1).mean(), 1e-6)
    main = views[0]
    grids = [view for view in views if view.pooling == "grid"]
    if main in grids or (grids and moved / min(gap, WIDEST_GAP_OF_ONE_KIND) > ONE_KIND):
        return dict.fromkeys(grids[:2], 1.0)
    share = float(np.interp(moved / min(gap, WIDEST_GAP_OF_VARIETIES), VARIETIES, (0, 1)))
    helpers = [view for view in views if view.encoder != main.encoder] if share > 0.2 else []
    return {main: 1.0} | {view: share * (0.2 if view == COLOUR else 0.5) for view in helpers}
