"""How well known queries are told from unknown ones."""

from dataclasses import dataclass

import numpy as np

from seenbefore.evaluation.densities import axis_for, density
from seenbefore.evaluation.intervals import Estimate, bootstrap, proportion
from seenbefore.evaluation.outcomes import Outcomes
from seenbefore.scoring import roc

RECALL = 0.95
TABLED_RECALLS = (1, 0.99, 0.95, 0.9, 0.8, 0.7, 0.5)


@dataclass(frozen=True)
class Separation:
    """Needs both kinds of query."""

    auroc: Estimate
    oscr: Estimate
    false_accepts_at_95: Estimate  # at the highest threshold that keeps 95% of known queries
    balanced_accuracy: Estimate  # at the gallery's threshold
    best_balanced_accuracy: float  # in hindsight
    best_threshold: float


@dataclass(frozen=True)
class ThresholdRow:
    """As in the meta-classifier paper: shares of the known queries, and of the unknown ones."""

    threshold: float
    current: bool
    right: float | None
    wrong: float | None
    rejected: float | None
    unknown_rejected: float | None


@dataclass(frozen=True)
class OpenSetMetrics:
    threshold: float
    known: int
    unknown: int
    known_accepted: Estimate | None
    unknown_rejected: Estimate | None
    separation: Separation | None
    thresholds: list[ThresholdRow]
    axis: list[float]  # scores, at which the densities are given
    densities: dict[str, list[float]]


def open_set_metrics(outcomes: Outcomes) -> OpenSetMetrics | None:
    if not len(outcomes.score):
        return None
    known, unknown = outcomes.score[outcomes.known], outcomes.score[~outcomes.known]
    named, threshold = outcomes.named[outcomes.known], outcomes.threshold

    def share(hits: np.ndarray) -> float | None:
        return float(hits.mean()) if len(hits) else None

    tabled = {_keeping(known if len(known) else unknown, recall) for recall in TABLED_RECALLS}
    rows = [
        ThresholdRow(
            t, t == threshold, share(named & (known >= t)), share(~named & (known >= t)),
            share(known < t), share(unknown < t),
        )
        for t in sorted(tabled | {threshold})
    ]  # fmt: skip
    kinds = {kind: s for kind, s in (("known", known), ("unknown", unknown)) if len(s)}
    axis = axis_for(*kinds.values())
    return OpenSetMetrics(
        threshold=threshold,
        known=len(known),
        unknown=len(unknown),
        known_accepted=proportion(known >= threshold) if len(known) else None,
        unknown_rejected=proportion(unknown < threshold) if len(unknown) else None,
        separation=_separation(known, named, unknown, threshold) if len(kinds) == 2 else None,
        thresholds=rows,
        axis=axis.tolist(),
        densities={kind: density(scores, axis).tolist() for kind, scores in kinds.items()},
    )


def _keeping(scores: np.ndarray, recall: float) -> float:
    """The highest threshold that accepts at least this share."""
    return float(np.sort(scores)[int(len(scores) * (1 - recall) + 1e-9)])


def _separation(
    known: np.ndarray, named: np.ndarray, unknown: np.ndarray, threshold: float
) -> Separation:
    measures = (
        lambda k, u: roc.wins(known[k], unknown[u]).mean(),
        lambda k, u: roc.oscr(known[k], named[k], unknown[u]),
        lambda k, u: (unknown[u] >= _keeping(known[k], RECALL)).mean(),
        lambda k, u: roc.balance(known[k], unknown[u], threshold),
    )
    auroc, oscr, false_accepts, balanced = (
        bootstrap(m, len(known), len(unknown)) for m in measures
    )
    return Separation(auroc, oscr, false_accepts, balanced, *roc.best_balance(known, unknown))
