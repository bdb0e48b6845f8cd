"""Examples, a whitening and a scorer together: from embeddings to a score for each class."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.arrays import softmax
from seenbefore.scoring import negatives
from seenbefore.scoring.descriptions import Descriptions
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.patch_matching import PatchMatcher
from seenbefore.scoring.scorers import SCORERS, is_own
from seenbefore.scoring.scorers.base import References, Settings
from seenbefore.scoring.wear import ScoreMap, with_worn_copies
from seenbefore.scoring.whitening import Whitening

NO_EXAMPLE = -1


class Scores(NamedTuple):
    similarities: np.ndarray  # (q, classes), in the order of `Model.labels`; they rank the classes
    classes: np.ndarray  # the same on the threshold's scale: nearness or confidence
    best: np.ndarray  # (q,) the label of the best class
    score: np.ndarray  # (q,) how surely the query is known
    example: np.ndarray  # (q,) the row of that class's nearest example, or NO_EXAMPLE
    cosines: np.ndarray  # (q, examples), in the scorer's space
    by_name: np.ndarray  # (q, classes with examples): the part of a similarity that a name gave

    @property
    def unnamed(self) -> np.ndarray:
        """(q,) the score that it would have without names."""
        return (self.classes[:, : self.by_name.shape[1]] - self.by_name).max(axis=1)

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
        descriptions: Descriptions | None = None,
    ) -> None:
        """A part of a gallery needs the usual `length` in the whole. `mapped` examples are
        whitened already. `scale` leads to the threshold's scale."""
        if (examples.labels == NEGATIVE).all():  # only descriptions answer; any negative will do
            examples = Examples(np.array([NEGATIVE]), np.zeros((1, len(whitening.origin)), "f4"))
            settings = Settings(worn=settings.worn)
        labels, numbers = np.unique(examples.labels, return_inverse=True)
        kind = SCORERS[settings.scorer]
        self.whitening = whitening
        self.worn = settings.worn
        self._settings, self._scale, self._descriptions = settings, scale, descriptions
        copies = examples.copies if kind.copies else None
        points = examples.vectors if mapped else self._points(examples)
        self._references = References(points, numbers, copies, length)
        self.length = self._references.usual_length
        self._scorer = kind(self._references, settings)
        patches = examples.patches if settings.scorer in priors.PATCH_WEIGHTS else None
        self._patches = patches
        self.matcher = None if patches is None else PatchMatcher(patches)
        self._first = int(labels[0] == NEGATIVE)  # negatives compete, but are never the answer
        self._shown = labels[self._first :]
        described = descriptions.labels if descriptions else self._shown[:0]
        self.labels: np.ndarray = np.r_[self._shown, described]  # those with examples come first

    @classmethod
    def fit(
        cls,
        examples: Examples,
        settings: Settings,
        origin: np.ndarray,
        worn: Examples | None = None,
    ) -> "Model":
        """With `worn` copies of examples, the model is one for worn queries."""
        settings = replace(settings, names=settings.names and settings.names.refitted(examples))
        if worn is not None:
            both, settings = with_worn_copies(examples, worn, origin), replace(settings, worn=True)
            shrinkage = priors.WORN_SHRINKAGE * settings.shrinkage
            origin = origin[: len(origin) - settings.unread_when_worn]
            both = Examples(both.labels, both.vectors[:, : len(origin)])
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
        labels = np.r_[[NEGATIVE] * self._first, self._shown].astype(int)[references.labels]
        mapped = Examples(labels, references.points, self._patches, None, references.copies)
        others, described = mapped[labels != label], self._descriptions
        described = described and described.without(label)
        return Model(
            others, self.whitening, self._settings, self.length, True, self._scale, described
        )

    def score(self, embedded: Examples, recurring: bool = False) -> Scores:
        """`recurring` queries will be scored by other models too."""
        queries = self._references.compare(self._points(embedded))
        everyone = self._scorer(queries)
        similarities = everyone[:, self._first :]
        similarities += (by_name := self._by_name(embedded))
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
        if described := self._descriptions:
            similarities, scores = _with(described.scores(embedded.vectors), similarities, scores)
        best = similarities.argmax(axis=1)
        if described:
            ceilings = described.ceilings(embedded.vectors, self.labels[best])
            scores = np.minimum(scores, ceilings[:, None])
        of_best = self._references.labels == best[:, None] + self._first
        example = np.where(of_best, queries.cosines, -np.inf).argmax(axis=1)
        example[best >= len(self._shown)] = NO_EXAMPLE
        labels, score = self.labels[best], scores.max(axis=1)
        return Scores(similarities, scores, labels, score, example, queries.cosines, by_name)

    def nearest_rows(self, cosines: np.ndarray, column: int, count: int) -> list[int]:
        """Of a class, the nearest first, from one query's cosine to each example."""
        rows = self.rows(column)
        return (rows.start + np.argsort(-cosines[rows])[:count]).tolist()

    def rows(self, column: int) -> slice:
        shown = column < len(self._shown)
        return self._references.rows(column + self._first) if shown else slice(0, 0)

    def best_cosines(self, cosines: np.ndarray) -> np.ndarray:
        """From one query's cosine to each example to the highest in each class."""
        return np.maximum.reduceat(cosines, self._references.starts)[self._first :]

    def centre(self, column: int) -> np.ndarray:
        """A class's direction, in the scorer's space."""
        return self._references.directions[self.rows(column)].mean(axis=0)

    def _by_name(self, embedded: Examples) -> np.ndarray:
        names, read = self._settings.names, len(self.whitening.origin) == embedded.vectors.shape[1]
        if not (names and read and is_own(self._settings)):
            return np.zeros((len(embedded), len(self._shown)), np.float32)
        sizes = self._references.counts[self._first :]
        weight = priors.NAME_WEIGHTS[self._settings.scorer]
        weight *= priors.WORN_NAME_WEIGHT if self.worn else 1
        return weight * names(embedded.vectors, self._shown, sizes, self.worn)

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


def _with(
    described: np.ndarray, similarities: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both, with further columns. A described class ranks first just where it scores highest."""
    offsets = np.zeros((len(scores), 1))
    if scores.size:
        offsets = (similarities.max(axis=1) - scores.max(axis=1))[:, None]
    return np.hstack([similarities, described + offsets]), np.hstack([scores, described])
