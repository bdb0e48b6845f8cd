"""One revision of a gallery, read whole, for work that takes long and must hold no lock."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from seenbefore.errors import SeenBeforeError
from seenbefore.gallery.description import describe
from seenbefore.gallery.embedding import embed_stored
from seenbefore.gallery.selection import all_examples
from seenbefore.gallery.upkeep import fitted, fitter
from seenbefore.images.likeness import sketch_vectors
from seenbefore.progress import Progress
from seenbefore.scoring.examples import STRANGER, Examples
from seenbefore.store import catalogue, state
from seenbefore.store.database import reading


class Snapshot:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path) as database:
            self.recipe, self.fit, toolkit = fitted(database, path)
            self.toolkit = toolkit
            self.info = describe(database)
            self.goal = state.preferences(database).goal
            self.classes = catalogue.classes(database)
            self.listed = all_examples(database)
            self.digests = catalogue.digests(database)
            self.sketches = sketch_vectors(catalogue.sketches(database))
            self.embedder = toolkit.embedder(self.recipe.blend)
            self.fitter = fitter(database, self.recipe, toolkit, lambda: self.embedder)
            self.trained: np.ndarray | None = None  # for each class, if the encoder says
            if toolkit.custom and toolkit.custom.trained_on:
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
