"""How well known queries are named, whatever the threshold (Haushofer, 2021, section 3.3.1)."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import precision_recall_curve

from seenbefore.evaluation.intervals import Estimate, bootstrap, proportion
from seenbefore.evaluation.outcomes import Outcomes

TOP = (1, 2, 3, 5, 10)
RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class ClosedSetMetrics:
    queries: int
    accuracy: Estimate
    mean_accuracy: Estimate  # each class counts alike
    top: dict[int, float]  # the share of queries whose class is among the best k
    group_accuracy: float | None  # over the queries whose class has a group
    mean_average_precision: float
    precision: list[float]  # the mean over classes, at recalls of 0, 0.01, ..., 1
    confusion: list[tuple[str, str, int]]  # the matrix's cells that are not 0: truth, answer, count


def subsets(trained: np.ndarray | None, classes: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each of the thesis's subsets: the classes that are asked about, and those on offer."""
    everyone = np.ones(classes, bool)
    if trained is None:
        return {"all": (everyone, everyone)}
    return {
        "all": (everyone, everyone),
        "trained": (trained, trained),
        "added": (~trained, ~trained),
        "added among all": (~trained, everyone),
    }


def closed_set_metrics(
    outcomes: Outcomes,
    names: list[str],
    groups: list[str | None],
    asked: np.ndarray,
    offered: np.ndarray,
    confidences: bool,
) -> ClosedSetMetrics | None:
    truth = outcomes.truth[outcomes.known]
    rows = asked[truth]
    if not rows.any():
        return None
    truth, scores = truth[rows], outcomes.class_scores[rows]
    similarities = np.where(offered, outcomes.similarities[rows], -np.inf)
    if confidences:
        scores = scores / scores[:, offered].sum(axis=1, keepdims=True).clip(1e-300)
    best = similarities.argmax(axis=1)
    right = best == truth
    own = similarities[np.arange(len(truth)), truth, None]
    ahead = (similarities > own) | (
        (similarities == own) & (np.arange(len(names)) < truth[:, None])
    )
    ranks = ahead.sum(axis=1)

    def mean_accuracy(sample: np.ndarray) -> float:
        counts = np.bincount(truth[sample])
        return float(
            (np.bincount(truth[sample], right[sample])[counts > 0] / counts[counts > 0]).mean()
        )

    grouped = [groups[a] == groups[b] for a, b in zip(truth, best, strict=True) if groups[a]]
    averages, curves = zip(
        *(_precision(truth == c, scores[:, c]) for c in np.unique(truth)), strict=True
    )
    cells = Counter(zip(truth.tolist(), best.tolist(), strict=True))
    return ClosedSetMetrics(
        queries=len(truth),
        accuracy=proportion(right),
        mean_accuracy=bootstrap(mean_accuracy, len(truth)),
        top={k: float((ranks < k).mean()) for k in TOP if k == 1 or k < offered.sum()},
        group_accuracy=float(np.mean(grouped)) if grouped else None,
        mean_average_precision=float(np.mean(averages)),
        precision=np.mean(curves, axis=0).tolist(),
        confusion=[(names[a], names[b], number) for (a, b), number in cells.most_common()],
    )


def _precision(members: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """One class's average precision, and its precision where each of RECALLS is first reached."""
    relevant = scores >= scores[members].min()  # lower ones come after full recall
    precision, recall, _ = (
        each[-2::-1] for each in precision_recall_curve(members[relevant], scores[relevant])
    )
    reached = np.searchsorted(recall, RECALLS.clip(1e-9) - 1e-12)
    return float(np.diff(recall, prepend=0) @ precision), precision[reached]
