"""Whether answers are right as often as their probabilities say."""

from dataclasses import dataclass

import numpy as np

from seenbefore.evaluation.outcomes import Outcomes

BINS = 10


@dataclass(frozen=True)
class ReliabilityBin:
    answers: int
    probability: float  # their mean
    right: float  # their share


@dataclass(frozen=True)
class Reliability:
    error: float  # the expected calibration error: the bins' mean gap, by their answers
    bins: list[ReliabilityBin]  # tenths of the probability; empty ones are left out
    assumed_unknown_share: float
    unknown_share: float  # among these queries


def reliability(outcomes: Outcomes, assumed_unknown_share: float) -> Reliability | None:
    probability, right = outcomes.probability, outcomes.right
    if not len(probability) or np.isnan(probability).any():
        return None
    places = np.minimum((BINS * probability).astype(int), BINS - 1)
    bins = [
        ReliabilityBin(int(own.sum()), float(probability[own].mean()), float(right[own].mean()))
        for own in (places == place for place in np.unique(places))
    ]
    error = sum(each.answers * abs(each.probability - each.right) for each in bins) / len(right)
    return Reliability(error, bins, assumed_unknown_share, 1 - float(outcomes.known.mean()))
