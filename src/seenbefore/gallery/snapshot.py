"""One revision of a gallery, in memory, for work that takes long and must hold no lock.

Of a large gallery it holds a part: the classes that its threshold comes from, or those that some
queries need.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from seenbefore.errors import SeenBeforeError
from seenbefore.gallery.description import describe
from seenbefore.gallery.embedding import embed_stored
from seenbefore.gallery.selection import all_examples
from seenbefore.gallery.shelf import Shelf, is_large, reading_at
from seenbefore.gallery.upkeep import fitted, fitter, neighbourhoods
from seenbefore.images.likeness import sketch_vectors
from seenbefore.progress import Progress
from seenbefore.scoring.examples import STRANGER, Examples
from seenbefore.store import catalogue, state
from seenbefore.store.database import reading
from seenbefore.store.state import revision


class Snapshot:
    def __init__(self, path: Path, to_be_covered: bool = False) -> None:
        """If `to_be_covered`, a large gallery's examples are read only by `cover`."""
        self.path = path
        with reading(path) as database:
            self.recipe, self.fit, self.toolkit = fitted(database, path)
            self.info = describe(database)
            self.goal = state.preferences(database).goal
            self.embedder = self.toolkit.embedder(self.recipe.blend)
            self._revision, self._every_class = revision(database), catalogue.classes(database)
            sizes, self._shelf = catalogue.sizes(database), None
            if is_large(sizes, self.fit.settings):
                self._shelf = Shelf(path, database, self._every_class, sizes, self.fit)
            self.size = sizes.total()
            if not (self._shelf and to_be_covered):
                self._read(database, neighbourhoods(database) if self._shelf else None)

    def cover(self, names: Collection[str], vectors: Iterable[np.ndarray]) -> None:
        """Hold the classes of those names, and all that could answer those queries."""
        if self._shelf:
            named = {number for number, row in self._every_class.items() if row.name in names}
            wanted = named | self._shelf.rivals(vectors)
            with reading_at(self.path, self._revision) as database:
                self._read(database, {STRANGER, *(wanted or neighbourhoods(database))})

    def cover_all(self) -> None:
        if self._shelf:
            with reading_at(self.path, self._revision) as database:
                self._read(database, None)
            self._shelf = None

    def _read(self, database: Connection, labels: Collection[int] | None) -> None:
        every = self._every_class.items()
        self.classes = {n: row for n, row in every if labels is None or n in labels}
        self.listed = all_examples(database, labels)
        self.digests = catalogue.digests(database, labels)
        self.sketches = sketch_vectors(catalogue.sketches(database, labels))
        self.fitter = fitter(database, self.recipe, self.toolkit, lambda: self.embedder, labels)
        self.trained: np.ndarray | None = None  # for each class, if the encoder says
        if self.toolkit.custom and self.toolkit.custom.trained_on:
            self.trained = np.isin(list(self.classes), catalogue.trained(database))

    @property
    def examples(self) -> Examples:
        return self.fitter.examples

    def labels_of(self, names: list[str]) -> np.ndarray:
        ids = {row.name: number for number, row in self.classes.items()}
        return np.array([ids.get(name, STRANGER) for name in names], int)

    def ensure_copies(self, copies: int, progress: Progress) -> None:
        """Embed augmented copies of the examples, in memory, unless the gallery holds them."""
        held = self.examples.copies
        if copies > (0 if held is None else held.shape[1]):
            ids = [example.id for example in self.listed]
            made = embed_stored(self.path, ids, self.embedder, self.recipe.blend, copies, progress)
            if len(made) < len(ids):
                raise SeenBeforeError(
                    f"examples were removed from {self.path} meanwhile; try again"
                )
            stacked = Examples.of_queries(made.values()).copies
            self.fitter = replace(self.fitter, examples=replace(self.examples, copies=stacked))
