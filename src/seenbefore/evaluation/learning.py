"""Would more examples help, and for which classes?"""

from dataclasses import dataclass

import numpy as np

from seenbefore.evaluation.outcomes import Outcomes
from seenbefore.scoring.examples import Examples, places
from seenbefore.scoring.metric import origin_of
from seenbefore.scoring.model import Model
from seenbefore.scoring.protocol import Settings

SIZES = (1, 2, 3, 5, 10, 20, 50)
MOST_QUERIES = 400
DRAWS = 2


@dataclass(frozen=True)
class ClassResult:
    label: str
    examples: int
    queries: int
    named: float | None  # the share of its queries whose nearest class is right
    right: float | None  # and that are accepted too
    false_accepts: int  # unknown queries that it took


def learning_curve(examples: Examples, queries: Examples, settings: Settings) -> dict[int, float]:
    """Accuracy with at most so many examples of each class, drawn at random; the views stay."""
    random = np.random.default_rng(0)
    queries = queries[random.permutation(len(queries))[:MOST_QUERIES]]
    counts = np.bincount(examples.labels)
    sizes = [*(size for size in SIZES if size < np.quantile(counts, 0.75)), int(counts.max())]

    def accuracy(size: int) -> float:
        shuffled = np.lexsort((random.random(len(examples)), examples.labels))
        few = examples[shuffled[places(examples.labels) < size]]
        return float(
            (Model.fit(few, settings, origin_of(few)).score(queries).best == queries.labels).mean()
        )

    draws = {size: DRAWS if size < sizes[-1] else 1 for size in sizes}
    return {size: float(np.mean([accuracy(size) for _ in range(n)])) for size, n in draws.items()}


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
    overall = right.sum() / max(1, queries.sum())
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
