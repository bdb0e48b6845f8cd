"""A large gallery stays in its file: a query reads only the classes whose centres are nearest."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from seenbefore.arrays import class_rows
from seenbefore.errors import SeenBeforeError
from seenbefore.gallery.results import Example
from seenbefore.scoring.centres import Shortlister
from seenbefore.scoring.examples import STRANGER, Examples
from seenbefore.scoring.fitting import Fit
from seenbefore.scoring.model import SCORERS, Model
from seenbefore.scoring.protocol import Settings
from seenbefore.store import catalogue, centres
from seenbefore.store.catalogue import Class
from seenbefore.store.database import reading
from seenbefore.store.state import revision

LARGE = 6000  # examples; up to here, comparing a query with every one is quick
MANY_CLASSES = 100  # with fewer, a shortlist is much of the gallery
SHORTLIST, SHORTLIST_OF_DESIGNS = 8, 4  # a design's examples are wide, and close to their centre
SEARCHED_EXAMPLES = 800  # of the nearest classes, for a scorer that weighs a query's neighbours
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
            raise Stale("{gallery} has changed meanwhile; try again", path)
        yield database


class Scope(NamedTuple):
    """Some of a gallery's classes, or all, ready to score."""

    classes: dict[int, Class]
    examples: list[Example]
    embedded: Examples
    model: Model


class _Read(NamedTuple):
    """One class, in the metric's space."""

    listed: list[Example]
    points: Examples
    lengths: np.ndarray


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
        self._path, self._opened = path, revision(database)
        self._classes, self._fit = classes, fit
        self._strangers = [STRANGER] * bool(sizes[STRANGER])
        usual_size = (sizes.total() - sizes[STRANGER]) / len(classes)
        self._shortlist = SHORTLIST if means.shape[1] <= 1024 else SHORTLIST_OF_DESIGNS
        self._neighbours = SCORERS[fit.settings.scorer].neighbours
        self._searched = max(self._neighbours, int(SEARCHED_EXAMPLES / usual_size))
        self._room = max(4 * self._searched, int(KEPT_BYTES / (6 * means.shape[1] * usual_size)))
        self._kept, self._lock = OrderedDict[int, _Read](), threading.Lock()

    def rivals(self, vectors: Iterable[np.ndarray]) -> set[int]:
        """The classes that those queries would be compared with."""
        return {label for vector in vectors for label in self._near(vector, self._shortlist)}

    def around(self, vector: np.ndarray, least: int, also: Collection[int] = ()) -> Scope:
        """`embedded` holds points of the metric's space."""
        labels = sorted({*self._near(vector, max(least, self._shortlist)), *also})
        read = self._read(self._strangers + labels)
        points = Examples.joined(each.points for each in read)
        model = self._fit.model(points, mapped=True)
        examples = [example for each in read for example in each.listed]
        return Scope({label: self._classes[label] for label in labels}, examples, points, model)

    def _near(self, vector: np.ndarray, count: int) -> list[int]:
        """The classes with the nearest centres, and those of all the examples that the scorer
        weighs. Each that was missed would raise the query's score past what the threshold knew."""
        if not self._neighbours:
            return self._shortlister(vector, count)
        ranked = self._shortlister(vector, max(count, self._searched))
        read, point = self._read(ranked[: self._searched]), self._fit.metric(vector)
        cosines = np.concatenate([each.points.vectors @ point / each.lengths for each in read])
        owners = np.concatenate([each.points.labels for each in read])
        return [*ranked[:count], *owners[np.argsort(-cosines)[: self._neighbours]].tolist()]

    def _read(self, labels: list[int]) -> list[_Read]:
        with self._lock:
            found = {label: self._kept[label] for label in labels if label in self._kept}
        if missing := [label for label in labels if label not in found]:
            with reading_at(self._path, self._opened) as database:
                entries = catalogue.entries(database, missing)
                embedded = catalogue.embedded(database, missing, copies=False)
            for rows in class_rows(embedded.labels):
                own, label = embedded[rows], entries[rows[0]].label
                name = self._classes[label].name if label in self._classes else None
                listed = [Example(e.id, name, e.name, e.source) for e in (entries[r] for r in rows)]
                points = Examples(own.labels, self._fit.metric(own.vectors), own.patches)
                lengths = np.linalg.norm(points.vectors, axis=1).clip(1e-12)
                found[label] = _Read(listed, points, lengths)
        with self._lock:
            for label, read in found.items():
                self._kept[label] = read
                self._kept.move_to_end(label)
            while len(self._kept) > self._room:
                self._kept.popitem(last=False)
        return [found[label] for label in labels]
