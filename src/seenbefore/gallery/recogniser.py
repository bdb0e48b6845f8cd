"""One revision of a gallery, in memory, ready to answer."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from sqlite3 import Connection

import numpy as np

from seenbefore.encoders.embedder import Embedder, Outputs
from seenbefore.errors import ImageError
from seenbefore.gallery.results import Candidate, Prediction
from seenbefore.gallery.selection import all_examples
from seenbefore.gallery.toolkit import Toolkit
from seenbefore.images.decode import decode
from seenbefore.images.find import Found
from seenbefore.parallel import one_blas_thread
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.fitting import Fit
from seenbefore.store import catalogue
from seenbefore.store.database import revision
from seenbefore.store.state import Tuning


class Recogniser:
    def __init__(self, database: Connection, tuning: Tuning, fit: Fit) -> None:
        self.revision = revision(database)
        self.classes = catalogue.classes(database)
        self._examples = all_examples(database)
        self._toolkit = Toolkit.of(database)
        self._blend = tuning.recipe.blend
        self._threshold = fit.calibration.threshold
        self._model = fit.model(catalogue.embedded(database))

    @cached_property
    def _embedder(self) -> Embedder:
        return self._toolkit.embedder(self._blend)

    def classify(self, queries: Iterable[Found], top: int) -> Iterator[Prediction]:
        embedder = self._embedder

        def look(query: Found) -> tuple[str | None, Outputs | ImageError]:
            try:
                return query.path, embedder(decode(query))
            except ImageError as error:
                return query.path, error

        for path, outputs in embedder.map(look, queries):
            if isinstance(outputs, ImageError):
                yield Prediction(path, error=str(outputs))
            else:
                yield self._answer(path, outputs, top)

    def _answer(self, path: str | None, outputs: Outputs, top: int) -> Prediction:
        """One query at a time: in a batch, rounding would depend on its neighbours."""
        with one_blas_thread():
            scores = self._model.score(Examples.of_queries([self._blend.embed(outputs)]))
        score, nearest = float(scores.score[0]), self.classes[scores.best[0]]
        known = score >= self._threshold
        others = np.argsort(-scores.similarities[0], kind="stable")[1:top]
        return Prediction(
            path,
            label=nearest.name if known else None,
            nearest=nearest.name,
            score=score,
            group=nearest.group if known else None,
            example=self._examples[scores.example[0]],
            runners_up=tuple(
                Candidate(self.classes[self._model.labels[i]].name, float(scores.classes[0, i]))
                for i in others
            ),
            threshold=self._threshold,
            revision=self.revision[0],
        )
