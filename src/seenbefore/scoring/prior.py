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
USUAL_GAP = 0.4  # stands in for the nearest other class when there is none


def crowding(originals: np.ndarray, copies: np.ndarray, labels: np.ndarray) -> float:
    """Vectors are (n, width), of length 1."""
    moved = 1 - (originals * copies).sum(axis=1)
    others = np.where(labels[:, None] != labels, 1 - originals @ originals.T, np.inf).min(axis=1)
    gap = others.mean() if np.isfinite(others).all() else USUAL_GAP
    return float(moved.mean() / max(gap, 1e-6))


def first_guess(views: Sequence[View], crowded: float) -> Weights:
    """`views` lists each encoder's views in its own order, the main encoder first."""
    main = views[0]
    grids = [view for view in views if view.pooling == "grid"]
    if crowded > ONE_KIND and grids:
        return {grids[0]: 1.0}
    share = float(np.interp(crowded, VARIETIES, (0, 1)))
    helpers = [view for view in views if view.encoder != main.encoder] if share > 0.2 else []
    return {main: 1.0} | {view: share * (0.2 if view == COLOUR else 0.5) for view in helpers}
