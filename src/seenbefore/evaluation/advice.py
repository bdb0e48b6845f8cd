"""A better threshold for images like the test images, if they show that there is one."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seenbefore.evaluation.outcomes import Outcomes
from seenbefore.scoring import roc
from seenbefore.wording import argument

FEWEST = 10  # images of each kind
SPLITS = 20
WORTHWHILE = 0.02  # of balanced accuracy, on images that the threshold was not chosen on


@dataclass(frozen=True)
class BetterThreshold:
    threshold: float
    known_accepted: float
    unknown_rejected: float
    command: str

    def __str__(self) -> str:
        return (
            f"A threshold of {self.threshold} would accept about {self.known_accepted:.0%} of "
            f"these known images and reject {self.unknown_rejected:.0%} of the unknown ones, a "
            "better balance. If they are like your real images, set it:"
        )


def better_threshold(outcomes: Outcomes, gallery: Path) -> BetterThreshold | None:
    known, unknown = outcomes.score[outcomes.known], outcomes.score[~outcomes.known]
    if min(len(known), len(unknown)) < FEWEST:
        return None
    random, gains = np.random.default_rng(0), []
    for _ in range(SPLITS):  # chosen on one half, and tried on the other
        (a, b), (c, d) = (np.array_split(random.permutation(s), 2) for s in (known, unknown))
        gains.append(roc.balance(b, d, _best(a, c)) - roc.balance(b, d, outcomes.threshold))
    if np.mean(gains) < WORTHWHILE:
        return None
    best = _best(known, unknown)
    command = shlex.join(["seenbefore", "tune", argument(gallery), "--threshold", str(best)])
    return BetterThreshold(
        best, float((known >= best).mean()), float((unknown < best).mean()), command
    )


def _best(known: np.ndarray, unknown: np.ndarray) -> float:
    """In the middle of the best gap between scores, with no more digits than that takes."""
    high = roc.best_balance(known, unknown)[1]
    if not len(lower := unknown[unknown < high]):
        return high
    middle, gap = (high + float(lower.max())) / 2, high - float(lower.max())
    return round(middle, max(2, 1 - int(np.floor(np.log10(gap)))))
