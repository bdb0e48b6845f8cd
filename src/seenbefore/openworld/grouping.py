"""The likely group of an image whose class is unknown.

    evidence(class) = cos(image, its nearest example) / temperature + weight * ln(its votes)

For designs, each patch votes for the class that matches it best, so that a shared emblem or legend
counts though the rest is new. For photos, the class's score takes the place of the votes. A group's
confidence is its classes' share of exp(evidence).
"""

from collections.abc import Sequence

import numpy as np

from seenbefore.arrays import softmax
from seenbefore.scoring.detail import DetailCheck

SHORTLIST, COMPARED_EXAMPLES = 16, 3
TEMPERATURE, VOTE_TEMPERATURE, VOTE_WEIGHT = 0.07, 0.03, 3.0
SCORE_WEIGHT = 1.5  # for a standard deviation of the leading classes' scores
UNRELATED = 0.2  # the cosine at which "none of these groups" competes
LEAST_CONFIDENCE = 0.35


class Grouper:
    def __init__(self, labels: np.ndarray, groups: Sequence[str | None], asked: np.ndarray) -> None:
        """`labels` is sorted; `groups` and the mask `asked` have an entry for each class."""
        starts = np.r_[0, np.flatnonzero(np.diff(labels)) + 1, len(labels)]
        self._starts = starts[-len(groups) - 1 :]  # less the strangers
        self._groups, self._asked = groups, np.flatnonzero(asked)

    def __call__(
        self,
        cosines: np.ndarray,
        scores: np.ndarray,
        patches: np.ndarray | None,
        detail: DetailCheck | None,
    ) -> tuple[str | None, float | None]:
        """From one image's cosine to each example and score for each class; none if unsure."""
        best = np.maximum.reduceat(cosines, self._starts[:-1])
        classes = self._asked[np.argsort(-best[self._asked])[:SHORTLIST]]
        if not any(self._groups[each] for each in classes):
            return None, None
        evidence = best[classes] / TEMPERATURE
        if detail and patches is not None:
            misses = []
            for start, stop in zip(self._starts[classes], self._starts[classes + 1], strict=True):
                rows = start + np.argsort(-cosines[start:stop])[:COMPARED_EXAMPLES]
                misses.append(detail.mismatch(patches, rows.tolist()).ravel())
            votes = softmax(-np.transpose(misses) / VOTE_TEMPERATURE).mean(axis=0)
            evidence = evidence + VOTE_WEIGHT * np.log(votes * len(votes))
        else:
            behind = scores[classes] - scores[classes].max()
            evidence = evidence + SCORE_WEIGHT * behind / max(float(behind.std()), 1e-9)
        shares = softmax(np.r_[evidence, UNRELATED / TEMPERATURE])
        totals: dict[str | None, float] = {}
        for each, share in zip(classes, shares, strict=False):
            totals[self._groups[each]] = totals.get(self._groups[each], 0) + float(share)
        group = max(totals, key=totals.__getitem__)
        sure = group and totals[group] >= max(LEAST_CONFIDENCE, shares[-1])
        return (group, totals[group]) if sure else (None, None)
