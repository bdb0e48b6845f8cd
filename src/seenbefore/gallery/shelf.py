"""A large gallery stays in its file: a query reads only the classes whose centres are nearest."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from seenbefore.errors import SeenBeforeError
from seenbefore.gallery.results import Example
from seenbefore.scoring.centres import Shortlister
from seenbefore.scoring.examples import STRANGER, Examples
from seenbefore.scoring.fitting import Fit
from seenbefore.scoring.kernel import NEIGHBOURS
from seenbefore.scoring.model import SCORERS, Model
from seenbefore.scoring.protocol import Settings
from seenbefore.store import catalogue, centres
from seenbefore.store.catalogue import Class
from seenbefore.store.database import reading, revision

LARGE = 6000  # examples; up to here, comparing a query with every one is quick
MANY_CLASSES = 100  # with fewer, a shortlist is much of the gallery
SHORTLIST, SHORTLIST_OF_DESIGNS = 8, 4  # a design's examples are wide, and close to their centre
KEPT_BYTES = 2**30  # of classes that were read


def is_large(sizes: Counter[int], settings: Settings) -> bool:
    """Other scorers, and confidences, need every class for each answer."""
    shortlisted = SCORERS[settings.scorer].learnt_metric and settings.reject_by == "distance"
    return sizes.total() > LARGE and len(sizes) > MANY_CLASSES and shortlisted


class Stale(SeenBeforeError):
    """The file is no longer at the revision that was opened."""


@contextmanager
def reading_at(path: Path, opened: tuple[int, str]) -> Iterator[Connection]:
    with reading(path) as database:
        if revision(database) != opened:
            raise Stale(f"{path} has changed meanwhile; try again")
        yield database


class Scope(NamedTuple):
    """Some of a gallery's classes, or all, ready to score."""

    classes: dict[int, Class]
    examples: list[Example]
    embedded: Examples
    model: Model


class Shelf:
    def __init__(
        self,
        path: Path,
        database: Connection,
        classes: dict[int, Class],
        sizes: Counter[int],
        fit: Fit,
    ) -> None:
        owners, means = centres.read(database)
        self._shortlister = Shortlister(owners, means, fit.metric)
        self._classes, self._fit = classes, fit
        self._strangers = [STRANGER] * bool(sizes[STRANGER])
        opened = revision(database)

        def read(label: int) -> tuple[list[Example], Examples]:
            with reading_at(path, opened) as database:
                entries, own = (
                    catalogue.entries(database, [label]),
                    catalogue.embedded(database, [label]),
                )
            name = classes[label].name if label in classes else None
            listed = [Example(each.id, name, each.name, each.source) for each in entries]
            return listed, Examples(own.labels, fit.metric(own.vectors), own.patches)

        self._shortlist = SHORTLIST if means.shape[1] <= 1024 else SHORTLIST_OF_DESIGNS
        # The kernel scorer must find as many neighbours as it did when the threshold was set.
        self._shortlist = max(self._shortlist, 3 * NEIGHBOURS * len(sizes) // (2 * sizes.total()))
        class_bytes = 6 * means.shape[1] * sizes.total() // len(classes)
        self._read = lru_cache(max(4 * self._shortlist, KEPT_BYTES // class_bytes))(read)

    def rivals(self, vectors: Iterable[np.ndarray]) -> set[int]:
        """The classes that those queries would be compared with."""
        return {label for vector in vectors for label in self._shortlister(vector, self._shortlist)}

    def around(self, vector: np.ndarray, least: int, also: Collection[int] = ()) -> Scope:
        """`embedded` holds points of the metric's space."""
        labels = sorted({*self._shortlister(vector, max(least, self._shortlist)), *also})
        listed, parts = zip(*map(self._read, self._strangers + labels), strict=True)
        points = Examples.joined(parts)
        model = self._fit.model(points, mapped=True)
        examples = [example for each in listed for example in each]
        return Scope({label: self._classes[label] for label in labels}, examples, points, model)
