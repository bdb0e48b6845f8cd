"""Choose the scale of a confidence (Haushofer, 2021, eq. 3.1 and section 4.3.4).

confidence(class) = softmax over the classes of (scale * similarity)
"""

from dataclasses import replace

import numpy as np

from seenbefore import priors
from seenbefore.arrays import softmax
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.roc import best_balance
from seenbefore.scoring.scorers.base import Settings
from seenbefore.tuning.validation import ENOUGH_QUERIES, class_folds, example_folds, held_out

# Times the spread of one query's similarities, which differs a thousandfold between scorers.
RELATIVE_SCALES = 2 ** np.arange(-3, 5.1, 0.5)


def best_scale(examples: Examples, folds: np.ndarray, settings: Settings) -> float:
    """The scale at which some threshold best tells held-out known queries from unknown ones."""
    known, unknown = [], []
    plain = replace(settings, reject_by="distance")
    for own, split in (
        (True, example_folds(examples.labels, folds)),
        (False, class_folds(examples.labels)),
    ):
        for rows, scores in held_out(examples, split, plain, ENOUGH_QUERIES):
            is_known = own & (examples.labels[rows] != NEGATIVE)
            known.append(scores.similarities[is_known])
            unknown.append(scores.similarities[~is_known])
    spreads = [part.std(axis=1) for part in (*known, *unknown) if part.shape[1] > 1]
    spread = float(np.median(np.concatenate(spreads))) if spreads else 0
    if not spread:
        return settings.scale
    if not sum(map(len, known)) or not sum(map(len, unknown)):
        return priors.CONFIDENCE_SCALE / spread

    def balance(scale: float) -> float:
        ours, theirs = (
            np.concatenate([softmax(scale * part).max(axis=1) for part in parts])
            for parts in (known, unknown)
        )
        return best_balance(ours, theirs)[0]

    return float(max(RELATIVE_SCALES / spread, key=balance))
