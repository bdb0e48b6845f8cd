"""A figure with its 95% interval."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

RESAMPLES = 400


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({100 * self.low:.1f} to {100 * self.high:.1f})"


def proportion(hits: np.ndarray) -> Estimate:
    """With Wilson's interval."""
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return Estimate(float(hits.mean()), float(low), float(high))


def bootstrap(measure: Callable[..., float], *sizes: int) -> Estimate:
    """`measure` takes row numbers for each sample of the given sizes; images are resampled."""
    random = np.random.default_rng(0)
    value = float(measure(*map(np.arange, sizes)))
    values = [measure(*(random.integers(n, size=n) for n in sizes)) for _ in range(RESAMPLES)]
    low, high = np.quantile(values, [0.025, 0.975])
    # A sample without errors resamples to itself; the rule of three says what it may still hide.
    slack = 3 / min(sizes)
    low, high = min(low, value, 1 - slack), max(high, value, slack)
    return Estimate(value, max(0.0, float(low)), min(1.0, float(high)))
