"""Examples, a whitening and a scorer together: from embeddings to a score for each class."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.arrays import softmax
from seenbefore.scoring import negatives
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.patch_matching import PatchMatcher
from seenbefore.scoring.scorers import SCORERS
from seenbefore.scoring.scorers.base import References, Settings
from seenbefore.scoring.wear import ScoreMap, with_worn_copies
from seenbefore.scoring.whitening import Whitening


class Scores(NamedTuple):
    similarities: np.ndarray  # (q, classes), in the order of `Model.labels`; they rank the classes
    classes: np.ndarray  # the same on the threshold's scale: nearness or confidence
    best: np.ndarray  # (q,) the label of the best class
    score: np.ndarray  # (q,) how surely the query is known
    example: np.ndarray  # (q,) the row of that class's nearest example
    cosines: np.ndarray  # (q, examples), in the scorer's space

    @property
    def margin(self) -> np.ndarray:
        """(q,) the best class's lead over the next; infinite if there is no other."""
        if self.similarities.shape[1] < 2:
            return np.full(len(self.score), np.inf)
        return np.diff(np.partition(self.similarities, -2, axis=1)[:, -2:])[:, 0]


class Model:
    def __init__(
        self,
        examples: Examples,
        whitening: Whitening,
        settings: Settings,
        length: float | None = None,
        mapped: bool = False,
        scale: ScoreMap | None = None,
    ) -> None:
        """A part of a gallery needs the usual `length` in the whole. `mapped` examples are
        whitened already. `scale` leads to the threshold's scale."""
        labels, numbers = np.unique(examples.labels, return_inverse=True)
        kind = SCORERS[settings.scorer]
        self.whitening = whitening
        self.worn = settings.worn
        self._settings, self._scale = settings, scale
        copies = examples.copies if kind.copies else None
        points = examples.vectors if mapped else self._points(examples)
        self._references = References(points, numbers, copies, length)
        self.length = self._references.usual_length
        self._scorer = kind(self._references, settings)
        patches = examples.patches if settings.scorer in priors.PATCH_WEIGHTS else None
        self._patches = patches
        self.matcher = None if patches is None else PatchMatcher(patches)
        self._first = int(labels[0] == NEGATIVE)  # negatives compete, but are never the answer
        self.labels: np.ndarray = labels[self._first :]

    @classmethod
    def fit(
        cls,
        examples: Examples,
        settings: Settings,
        origin: np.ndarray,
        worn: Examples | None = None,
    ) -> "Model":
        """With `worn` copies of examples, the model is one for worn queries."""
        if worn is not None:
            both, settings = with_worn_copies(examples, worn, origin), replace(settings, worn=True)
            shrinkage = priors.WORN_SHRINKAGE * settings.shrinkage
            whitening = Whitening.fit(
                both, shrinkage, origin, 0, priors.WORN_STRESS, priors.WORN_AXES
            )
            return cls(examples, whitening, settings)
        if SCORERS[settings.scorer].whitened:
            whitening = Whitening.fit(
                examples, settings.shrinkage, origin, settings.whitening_copies, priors.CLASS_STRESS
            )
            return cls(examples, whitening, settings)
        return cls(examples, Whitening.plain(len(origin)), settings)

    def without(self, label: int) -> "Model":
        """As if the gallery lacked that class, though it keeps its whitening."""
        references = self._references
        labels = np.r_[[NEGATIVE] * self._first, self.labels].astype(int)[references.labels]
        mapped = Examples(labels, references.points, self._patches, None, references.copies)
        return Model(
            mapped[labels != label], self.whitening, self._settings, self.length, True, self._scale
        )

    def score(self, embedded: Examples, recurring: bool = False) -> Scores:
        """`recurring` queries will be scored by other models too."""
        queries = self._references.compare(self._points(embedded))
        everyone = self._scorer(queries)
        similarities = everyone[:, self._first :]
        if self.matcher and embedded.patches is not None:
            weight = priors.PATCH_WEIGHTS[self._settings.scorer]
            weight *= priors.WORN_PATCH_WEIGHT if self.worn else 1
            for row, cosines, query in zip(
                similarities, queries.cosines, embedded.patches, strict=True
            ):
                row -= weight * self._penalties(self.matcher, row, cosines, query, recurring)
        if self._settings.reject_by == "confidence":
            scores = softmax(self._settings.scale * similarities)
        else:
            scores = self._scorer.nearness(everyone)[:, self._first :]
        if self._first and self._settings.negatives_lower_scores and not self._scorer.neighbours:
            scores = negatives.lowered(scores, queries.best[:, 0], queries.best[:, 1:].max(axis=1))
        if self._scale:
            scores = self._scale(scores)
        best = similarities.argmax(axis=1)
        of_best = self._references.labels == best[:, None] + self._first
        example = np.where(of_best, queries.cosines, -np.inf).argmax(axis=1)
        return Scores(
            similarities, scores, self.labels[best], scores.max(axis=1), example, queries.cosines
        )

    def nearest_rows(self, cosines: np.ndarray, column: int, count: int) -> list[int]:
        """Of a class, the nearest first, from one query's cosine to each example."""
        rows = self.rows(column)
        return (rows.start + np.argsort(-cosines[rows])[:count]).tolist()

    def rows(self, column: int) -> slice:
        return self._references.rows(column + self._first)

    def best_cosines(self, cosines: np.ndarray) -> np.ndarray:
        """From one query's cosine to each example to the highest in each class."""
        return np.maximum.reduceat(cosines, self._references.starts)[self._first :]

    def centre(self, column: int) -> np.ndarray:
        """A class's direction, in the scorer's space."""
        return self._references.directions[self.rows(column)].mean(axis=0)

    def _points(self, embedded: Examples) -> np.ndarray:
        learnt = SCORERS[self._settings.scorer].whitened
        return self.whitening(embedded.vectors) if learnt else embedded.raw

    def _penalties(
        self,
        matcher: PatchMatcher,
        scores: np.ndarray,
        cosines: np.ndarray,
        query: np.ndarray,
        recurs: bool,
    ) -> np.ndarray:
        """Only the leading classes are checked; the rest take the worst of their penalties."""
        leaders = np.argsort(-scores)[: priors.MATCHED_CLASSES]
        leaders = leaders[scores[leaders] >= scores.max() - priors.MATCHED_GAP]
        found = [
            matcher.penalty(
                query,
                self.nearest_rows(cosines, leader, priors.MATCHED_EXAMPLES),
                recurs,
                self.worn,
            )
            for leader in leaders
        ]
        penalties = np.full(len(scores), max(found))
        penalties[leaders] = found
        return penalties
