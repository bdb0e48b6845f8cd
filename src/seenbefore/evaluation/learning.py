"""Would more examples help, and for which classes?"""

from dataclasses import dataclass

import numpy as np

from seenbefore.evaluation.outcomes import Outcomes
from seenbefore.scoring.examples import Examples, places
from seenbefore.scoring.model import Model
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.whitening import origin_of

SIZES = (1, 2, 3, 5, 10, 20, 50)
MOST_QUERIES = 800
DRAWS = 2


@dataclass(frozen=True)
class ClassResult:
    label: str
    examples: int
    queries: int
    named: float | None  # the share of its queries whose nearest class is right
    right: float | None  # and that are accepted too
    false_accepts: int  # unknown queries that it took


def learning_curve(splits: list[tuple[Examples, Examples]], settings: Settings) -> dict[int, float]:
    """Accuracy with at most so many examples of each class, drawn at random; the views stay.

    Each split is some examples and the known queries to try on them.
    """
    if not splits:
        return {}
    random = np.random.default_rng(0)
    counts = np.unique(splits[0][0].labels, return_counts=True)[1]
    sizes = [*(size for size in SIZES if size < np.quantile(counts, 0.75)), int(counts.max())]
    rounds = splits if len(splits) > 1 else splits * DRAWS
    hits: dict[int, list[bool]] = {size: [] for size in sizes}
    for examples, queries in rounds:
        asked = queries[random.permutation(len(queries))[: MOST_QUERIES // len(rounds)]]
        shuffled = np.lexsort((random.random(len(examples)), examples.labels))
        for size in sizes:
            few = examples[shuffled[places(examples.labels) < size]]
            scores = Model.fit(few, settings, origin_of(few)).score(asked, recurring=True)
            hits[size].extend(scores.best == asked.labels)
    return {size: float(np.mean(each)) for size, each in hits.items()}


def by_class(outcomes: Outcomes, names: list[str], sizes: np.ndarray) -> list[ClassResult]:
    """Those most in need of examples first: most often missed, then with the fewest."""
    known = outcomes.known
    truth, taken = outcomes.truth[known], outcomes.best[~known & outcomes.accepted]
    queries, named, right = (
        np.bincount(truth, weights, len(names))
        for weights in (None, outcomes.named[known], outcomes.right[known])
    )
    false_accepts = np.bincount(taken, minlength=len(names))
    # Drawn towards the overall rate, so that one miss in one query does not head the list.
    overall = float(right.sum()) / max(1, len(truth))
    order = np.lexsort((sizes, (right + 2 * overall) / (queries + 2)))
    return [
        ClassResult(
            names[c],
            int(sizes[c]),
            int(queries[c]),
            float(named[c] / queries[c]) if queries[c] else None,
            float(right[c] / queries[c]) if queries[c] else None,
            int(false_accepts[c]),
        )
        for c in order
    ]
