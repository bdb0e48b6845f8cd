"""The likely group of an image whose class is unknown.

    evidence(class) = cos(image, its nearest example) / temperature + weight * ln(its votes)

For designs, each patch votes for the class that matches it best, so that a shared emblem or legend
counts though the rest is new. Photos have no votes. A group's confidence is its classes' share
of exp(evidence).
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import islice

import numpy as np

from seenbefore import priors
from seenbefore.arrays import softmax
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.model import Model, Scores


def likely_group(
    model: Model, groups: Mapping[int, str | None], query: Examples, scores: Scores, floor: float
) -> tuple[str | None, float | None]:
    """For one query, among the classes in `groups`; none if it is unsure."""
    cosines, labels = scores.cosines[0], model.labels.tolist()
    best = model.best_cosines(cosines)
    columns = list(
        islice((c for c in np.argsort(-best).tolist() if labels[c] in groups), priors.GROUP_CLASSES)
    )
    if not columns or (scores.score[0] < floor and best.max() < priors.GROUP_FAINT):
        return None, None
    evidence = best[columns] / priors.GROUP_TEMPERATURE
    if model.matcher and query.patches is not None:
        misses = []
        for column in columns:
            nearest = model.nearest_rows(cosines, column, priors.GROUP_EXAMPLES)
            misses.append(model.matcher.mismatch(query.patches[0], nearest).ravel())
        votes = softmax(-np.transpose(misses) / priors.GROUP_VOTE_TEMPERATURE).mean(axis=0)
        evidence = evidence + priors.GROUP_VOTE_WEIGHT * np.log(votes * len(votes))
    *shares, unrelated = softmax(
        np.r_[evidence, priors.GROUP_UNRELATED / priors.GROUP_TEMPERATURE]
    ).tolist()
    totals: dict[str | None, float] = defaultdict(float)
    for column, share in zip(columns, shares, strict=True):
        totals[groups[labels[column]]] += share
    group = max(totals, key=totals.__getitem__)
    sure = group and totals[group] >= max(priors.GROUP_CONFIDENCE, unrelated)
    return (group, min(1.0, totals[group])) if sure else (None, None)
