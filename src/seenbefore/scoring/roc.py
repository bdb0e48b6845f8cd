"""How well scores tell known queries from unknown ones."""

import numpy as np


def wins(known: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """For each known score, the share of unknown ones below it; a tie counts half."""
    ordered = np.sort(unknown)
    below = np.searchsorted(ordered, known, "left") + np.searchsorted(ordered, known, "right")
    return below / (2 * len(unknown))


def oscr(known: np.ndarray, named: np.ndarray, unknown: np.ndarray) -> float:
    """The chance that a known query is `named` right and scores above an unknown one."""
    return float((wins(known, unknown) * named).mean())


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
