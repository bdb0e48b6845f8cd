"""One revision of a gallery, in memory, ready to answer."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from sqlite3 import Connection

import numpy as np

from seenbefore.encoders.embedder import Embedder, Embedding, Outputs
from seenbefore.errors import ImageError
from seenbefore.gallery.results import Candidate, Prediction
from seenbefore.gallery.selection import all_examples
from seenbefore.gallery.toolkit import Toolkit
from seenbefore.images.decode import decode
from seenbefore.images.find import Found
from seenbefore.openworld.grouping import Grouper
from seenbefore.parallel import one_blas_thread
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.fitting import Fit
from seenbefore.scoring.model import Scores
from seenbefore.store import catalogue
from seenbefore.store.database import revision
from seenbefore.store.state import Tuning


class Recogniser:
    def __init__(self, database: Connection, tuning: Tuning, fit: Fit) -> None:
        self.revision = revision(database)
        self.classes = catalogue.classes(database)
        self.examples = all_examples(database)
        self.toolkit = Toolkit.of(database)
        self.blend = tuning.recipe.blend
        self.threshold = fit.calibration.threshold
        self.fit, self.embedded = fit, catalogue.embedded(database)
        self.model = fit.model(self.embedded)

    def without(self, rows: Sequence[int]) -> "Recogniser":
        """As if it lacked those examples; each class must keep one."""
        other, kept = copy(self), np.delete(np.arange(len(self.examples)), np.array(rows, int))
        other.examples, other.embedded = [self.examples[row] for row in kept], self.embedded[kept]
        other.model = self.fit.model(other.embedded)
        vars(other).pop("_grouper", None)
        return other

    @cached_property
    def embedder(self) -> Embedder:
        return self.toolkit.embedder(self.blend)

    @cached_property
    def _grouper(self) -> Grouper:
        classes = self.classes.values()
        confirmed = np.array([not row.provisional for row in classes])
        return Grouper(self.embedded.labels, [row.group for row in classes], confirmed)

    def classify(self, queries: Iterable[Found], top: int) -> Iterator[Prediction]:
        return (self.answer(path, seen, top) for path, seen in self.embed(queries))

    def embed(
        self, queries: Iterable[Found]
    ) -> Iterator[tuple[str | None, Embedding | ImageError]]:
        embedder = self.embedder

        def look(query: Found) -> tuple[str | None, Outputs | ImageError]:
            try:
                return query.path, embedder(decode(query))
            except ImageError as error:
                return query.path, error

        for path, outputs in embedder.map(look, queries):
            with one_blas_thread():
                seen = outputs if isinstance(outputs, ImageError) else self.blend.embed(outputs)
            yield path, seen

    def answer(self, path: str | None, seen: Embedding | ImageError, top: int) -> Prediction:
        """One query at a time: in a batch, rounding would depend on its neighbours."""
        if isinstance(seen, ImageError):
            return Prediction(path, error=str(seen))
        with one_blas_thread():
            query = Examples.of_queries([seen])
            return self.prediction(path, query, self.model.score(query), top)

    def prediction(self, path: str | None, query: Examples, scores: Scores, top: int) -> Prediction:
        score, nearest = float(scores.score[0]), self.classes[scores.best[0]]
        known = score >= self.threshold
        others = np.argsort(-scores.similarities[0], kind="stable")[1:top]
        group, confidence = nearest.group, 1.0 if nearest.group else None
        if not known and score < self.fit.calibration.floor:
            group, confidence = None, None
        elif not known or (nearest.provisional and not group):
            patches = None if query.patches is None else query.patches[0]
            group, confidence = self._grouper(
                scores.cosines[0], scores.similarities[0], patches, self.model.detail
            )
        return Prediction(
            path,
            label=nearest.name if known else None,
            nearest=nearest.name,
            score=score,
            provisional=nearest.provisional,
            group=group,
            group_confidence=confidence,
            example=self.examples[scores.example[0]],
            runners_up=tuple(
                Candidate(row.name, float(scores.classes[0, i]), row.provisional)
                for i in others
                for row in [self.classes[self.model.labels[i]]]
            ),
            threshold=self.threshold,
            revision=self.revision[0],
        )
