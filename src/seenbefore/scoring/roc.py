"""How well scores tell known queries from unknown ones."""

from typing import Literal

import numpy as np

SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def wins(
    known: np.ndarray, unknown: np.ndarray, weights: np.ndarray | None = None, softness: float = 0
) -> np.ndarray:
    """For each known score, the share of unknown ones below it, by their `weights`. A tie counts
    half, and a lead that is small beside `softness` counts little more."""
    weights = np.ones(len(unknown)) if weights is None else weights
    if softness:
        leads = (1 + np.tanh((known[:, None] - unknown) / softness)) / 2
        return leads @ weights / weights.sum()
    order = np.argsort(unknown)
    below = np.r_[0, weights[order].cumsum()]
    ends = [below[np.searchsorted(unknown[order], known, side)] for side in SIDES]
    return np.mean(ends, axis=0) / below[-1]


def oscr(
    known: np.ndarray,
    named: np.ndarray,
    unknown: np.ndarray,
    weights: tuple[np.ndarray | None, np.ndarray | None] = (None, None),
    softness: float = 0,
) -> float:
    """The chance that a known query is `named` right and scores above an unknown one. `weights`
    are those of the known queries, and of the unknown ones."""
    return float(np.average(wins(known, unknown, weights[1], softness) * named, weights=weights[0]))


def balance(known: np.ndarray, unknown: np.ndarray, threshold: float) -> float:
    """The mean of known accepted and unknown rejected."""
    return float((known >= threshold).mean() + (unknown < threshold).mean()) / 2


def rejected(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The share of scores under each threshold."""
    return np.searchsorted(np.sort(scores), thresholds) / len(scores)


def best_balance(known: np.ndarray, unknown: np.ndarray) -> tuple[float, float]:
    """The highest `balance`, and its threshold."""
    thresholds = np.sort(known)
    balances = (1 - rejected(known, thresholds) + rejected(unknown, thresholds)) / 2
    return float(balances.max()), float(thresholds[balances.argmax()])
