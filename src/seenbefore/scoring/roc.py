"""How well scores tell known queries from unknown ones."""

import numpy as np


def wins(known: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """For each known score, the share of unknown ones below it; a tie counts half."""
    ordered = np.sort(unknown)
    below = np.searchsorted(ordered, known, "left") + np.searchsorted(ordered, known, "right")
    return below / (2 * len(unknown))


def rejected(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The share of scores under each threshold."""
    return np.searchsorted(np.sort(scores), thresholds) / len(scores)


def best_balance(known: np.ndarray, unknown: np.ndarray) -> tuple[float, float]:
    """The highest mean of known accepted and unknown rejected, and its threshold."""
    thresholds = np.sort(known)
    balances = (1 - rejected(known, thresholds) + rejected(unknown, thresholds)) / 2
    return float(balances.max()), float(thresholds[balances.argmax()])
