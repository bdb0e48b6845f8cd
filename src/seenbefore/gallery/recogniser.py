"""One revision of a gallery, ready to answer."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from seenbefore.encoders.embedder import Embedder, Embedding, Outputs
from seenbefore.errors import ImageError
from seenbefore.gallery.results import Candidate, Example, Prediction
from seenbefore.gallery.selection import all_examples
from seenbefore.gallery.shelf import Scope, Shelf, is_large, reading_at
from seenbefore.gallery.upkeep import fitted
from seenbefore.gallery.vectors import VectorCache
from seenbefore.images.decode import decode
from seenbefore.images.find import Found
from seenbefore.openworld.grouping import likely_group
from seenbefore.parallel import one_blas_thread
from seenbefore.scoring.examples import STRANGER, Examples
from seenbefore.scoring.model import SCORERS, Scores
from seenbefore.store import catalogue, checksums, state

Seen = Embedding | ImageError
UNSURE = 0.2  # a score this near the threshold, in the spread of scores
TRIED_EXAMPLES = 8


class Recogniser:
    def __init__(self, path: Path, database: Connection) -> None:
        recipe, self.fit, self.toolkit = fitted(database, path)
        self.path, self.revision = path, state.revision(database)
        self.classes = catalogue.classes(database)
        self.blend, self._tuning = recipe.blend, state.get(database, "tuning") or b""
        self.threshold = self.fit.calibration.threshold
        sizes = catalogue.sizes(database)
        self._held: Shelf | Scope
        if is_large(sizes, self.fit.settings):
            self._held = Shelf(path, database, self.classes, sizes, self.fit)
        else:
            checksums.check_indexes(database)
            listed, copies = all_examples(database), SCORERS[self.fit.settings.scorer].copies
            self._held = self._scope(listed, catalogue.embedded(database, copies=bool(copies)))
            if self.fit.predates_checksums:
                self._try_fit(self._held)

    def _try_fit(self, whole: Scope) -> None:
        """A sound fit accepts at least some of the examples that it was made from."""
        own = whole.embedded.parted()[1]
        scores = whole.model.score(own[:: -(-len(own) // TRIED_EXAMPLES)]).score
        if self.fit.calibration.known_accepted > 0.5 and not (scores >= self.threshold).any():
            raise checksums.Damage("its fit", repairable=True)

    @cached_property
    def embedder(self) -> Embedder:
        return self.toolkit.embedder(self.blend)

    @cached_property
    def stamp(self) -> bytes:
        """Equal stamps embed alike."""
        stamp, custom = hashlib.sha256(self._tuning), self.toolkit.custom
        if custom:
            stamp.update(custom.graph)
            stamp.update(custom.training.blob if custom.training else b"")
        return stamp.digest()

    def examples_of(self, labels: Collection[int]) -> Examples:
        """At least those classes' examples, and the strangers."""
        if isinstance(self._held, Scope):
            return self._held.embedded
        with reading_at(self.path, self.revision) as database:
            return catalogue.embedded(database, [STRANGER, *labels], patches=False, copies=False)

    def around(self, query: Examples, least: int = 1, also: Collection[int] = ()) -> Scope:
        """At least that many classes near the one query, and the classes `also`."""
        held = self._held
        return held if isinstance(held, Scope) else held.around(query.vectors[0], least, also)

    def part(self, labels: Collection[int], hidden: Collection[int] = ()) -> Scope:
        """At least those classes and their rivals, less the examples whose ids are `hidden`."""
        if isinstance(held := self._held, Scope):
            listed, embedded = held.examples, held.embedded
        else:
            own = self.examples_of(labels).parted()[1]
            wanted = [STRANGER, *labels, *held.rivals(own.vectors)]
            with reading_at(self.path, self.revision) as database:
                listed = all_examples(database, wanted)
                embedded = catalogue.embedded(database, wanted)
        kept = np.array([row for row, each in enumerate(listed) if each.id not in hidden])
        return self._scope([listed[row] for row in kept], embedded[kept])

    def _scope(self, listed: list[Example], embedded: Examples) -> Scope:
        model = self.fit.model(embedded)
        classes = {label: self.classes[label] for label in model.labels.tolist()}
        return Scope(classes, listed, embedded, model)

    def embed(
        self, queries: Iterable[Found], cache: VectorCache | None = None
    ) -> Iterator[tuple[Found, Seen]]:
        embedder, stamp = self.embedder, self.stamp if cache else b""

        def look(query: Found) -> tuple[Found, bytes | None, Seen | Outputs]:
            key = cache.key(stamp, query) if cache else None
            try:
                return query, key, (cache and key and cache.get(key)) or embedder(decode(query))
            except ImageError as error:
                return query, key, error

        try:
            for query, key, seen in embedder.map(look, queries):
                if isinstance(seen, dict):
                    with one_blas_thread():
                        seen = self.blend.embed(seen)
                    if cache and key:
                        cache.put(key, seen)
                yield query, seen
        finally:
            if cache:
                cache.flush()

    def answer(self, image: Found, seen: Seen, top: int) -> Prediction:
        """One query at a time: in a batch, rounding would depend on its neighbours."""
        if isinstance(seen, ImageError):
            return Prediction(image.path, box=image.box, error=str(seen))
        with one_blas_thread():
            query = Examples.of_queries([seen])
            scope = self.around(query)
            answer = self.prediction(image, scope, query, scope.model.score(query), top)
            if len(scope.classes) >= min(top, len(self.classes)):
                return answer
            # Only for further runners-up: the answer must not depend on how many are asked for.
            scope = self.around(query, top + 1)
            more = self.prediction(
                image, scope, query, scope.model.score(query), top + 1
            ).runners_up
        others = [each for each in more if each.label != answer.nearest]
        return replace(answer, runners_up=tuple(others[: top - 1]))

    def prediction(
        self, image: Found, scope: Scope, query: Examples, scores: Scores, top: int
    ) -> Prediction:
        score, nearest = float(scores.score[0]), self.classes[scores.best[0]]
        calibration, known = self.fit.calibration, score >= self.threshold
        group, confidence = (nearest.group, 1.0) if known and nearest.group else (None, None)
        if self._has_groups and not group and (not known or nearest.provisional):
            rivals = {n: row.group for n, row in scope.classes.items() if not row.provisional}
            group, confidence = likely_group(scope.model, rivals, query, scores, calibration.floor)
        others = np.argsort(-scores.similarities[0], kind="stable")[1:top]
        return Prediction(
            image.path,
            label=nearest.name if known else None,
            nearest=nearest.name,
            score=score,
            unsure=abs(score - self.threshold) < UNSURE * calibration.spread,
            provisional=nearest.provisional,
            group=group,
            group_confidence=confidence,
            example=scope.examples[scores.example[0]],
            runners_up=tuple(
                Candidate(row.name, float(scores.classes[0, column]), row.provisional)
                for column in others
                for row in [self.classes[scope.model.labels[column]]]
            ),
            threshold=self.threshold,
            revision=self.revision[0],
            box=image.box,
        )

    @cached_property
    def _has_groups(self) -> bool:
        return any(row.group for row in self.classes.values())
