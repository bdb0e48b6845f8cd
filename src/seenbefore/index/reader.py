"""The one reader of a gallery's revision.

A small gallery is read whole, once, and later changes to its file do not disturb work on it. A
large one stays in its file and is read in parts, which raises `Stale` if the file has changed.
"""

import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.errors import SeenBeforeError, Stale
from seenbefore.index.centroid_index import CentroidIndex, is_large, neighbourhoods
from seenbefore.index.subset import Candidates, Subset
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.model import Model
from seenbefore.scoring.scorers import copies_needed
from seenbefore.scoring.texts import Texts
from seenbefore.store import catalogue, centres, checksums, state
from seenbefore.store.catalogue import Class
from seenbefore.store.database import reading
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.fitting import Fit

TRIED_EXAMPLES = 8


class Revision:
    def __init__(self, path: Path, database: Connection) -> None:
        self.path, self.id = path, state.revision(database)
        self.config, self.fit, self.encoders, self.texts = fitted(database, path)
        self.preferences = state.preferences(database)
        self.trained: list[int] | None = None  # the classes that the encoder saw, if it says
        if self.encoders.custom and self.encoders.custom.trained_on:
            self.trained = catalogue.trained(database)
        self.classes, self.sizes = catalogue.classes(database), catalogue.sizes(database)
        self.described = {n: row for n, row in self.classes.items() if not self.sizes[n]}
        self.negative_descriptions = catalogue.negative_descriptions(database)
        self.embedder = Embedder(self.encoders, self.config.features)
        copies = bool(copies_needed(self.fit.settings))
        # A bound method would form a cycle with the index, and hold an old revision's memory.
        self._from_file = partial(_read_at, path, self.id, self.classes, copies=copies)
        self._whole: Subset | None = None
        self._judges: dict[bool, CentroidIndex | Candidates] = {}  # for clean queries, and worn
        self._making = threading.Lock()
        if is_large(self.sizes, self.fit.settings):
            self._centroids = centres.read(database)
        else:
            checksums.check_indexes(database)
            self._whole = Subset.read(database, self.classes, copies=copies)
            if self.fit.predates_checksums:
                self._try_fit(self.as_candidates(self._whole))

    @classmethod
    def open(cls, path: Path) -> "Revision":
        with reading(path) as database:
            return cls(path, database)

    def first_stage(self) -> "Revision | None":
        """The same gallery, as the first stage of its cascade sees it."""
        if not self.fit.cascade:
            return None
        first, features = copy(self), self.fit.cascade.stage.features(self.config.features)
        first.config, first.fit = replace(self.config, features=features), self.fit.first_stage()
        first.embedder, first._judges = Embedder(self.encoders, features), {}
        return first

    @property
    def only_described(self) -> bool:
        """No class has an example."""
        return len(self.described) == len(self.classes)

    @property
    def number(self) -> int:
        return self.id[0]

    def read(self, labels: Collection[int] | None = None, patches: bool = True) -> Subset:
        """Just those classes, or everything."""
        if (whole := self._whole) is None:
            return self._from_file(labels, patches=patches)
        if labels is None:
            return whole
        return whole[np.flatnonzero(np.isin(whole.embedded.labels, list(labels)))]

    def covering(
        self, labels: Collection[int] = (), queries: Examples | None = None, patches: bool = True
    ) -> Subset:
        """All of a small gallery. Of a large one: the negatives, those classes, and all that could
        answer those queries. If that is no class, the sample that its threshold comes from."""
        if self._whole is not None:
            return self._whole
        wanted = set(labels) - self.described.keys()
        if queries is not None:
            for vector, worn in zip(queries.vectors, self.fit.is_worn(queries), strict=True):
                if isinstance(index := self._judge(bool(worn)), CentroidIndex):
                    wanted.update(index.rivals(vector))
        if not wanted:
            with _reading_at(self.path, self.id) as database:
                wanted = set(neighbourhoods(database))
        return self._from_file({NEGATIVE, *wanted}, patches=patches)

    def candidates(self, query: Examples, least: int = 1, also: Collection[int] = ()) -> Candidates:
        """At least that many classes near the one query, and the classes `also`."""
        if isinstance(judge := self._judge(bool(self.fit.is_worn(query)[0])), Candidates):
            return judge
        shown = set(also) - self.described.keys()
        return self._with_described(*judge.candidates(query.vectors[0], least, shown))

    def as_candidates(self, subset: Subset, worn: bool = False) -> Candidates:
        distinct = subset.distinct(self.fit.near_copy)
        return self._with_described(distinct, self.fit.model(distinct.embedded, worn))

    def _with_described(self, subset: Subset, model: Model) -> Candidates:
        return Candidates(replace(subset, classes=subset.classes | self.described), model)

    def _judge(self, worn: bool) -> CentroidIndex | Candidates:
        """Made on first use: many users meet only one kind of query."""
        with self._making:
            if worn not in self._judges:
                self._judges[worn] = (
                    CentroidIndex(self._centroids, self.sizes, self.fit, worn, self._from_file)
                    if self._whole is None
                    else self.as_candidates(self._whole, worn)
                )
            return self._judges[worn]

    def images(self, examples: Iterable[int], strict: bool = True) -> dict[int, bytes]:
        """The reduced copies of those that still exist. No later revision changes one."""
        with reading(self.path) as database:
            return catalogue.images(database, examples, strict)

    def _try_fit(self, whole: Candidates) -> None:
        """A sound fit accepts at least some of the examples that it was made from."""
        own, calibration = whole.subset.embedded.parted()[1], self.fit.calibration
        scores = whole.model.score(own[:: -(-len(own) // TRIED_EXAMPLES)]).score
        if calibration.known_accepted > 0.5 and not (scores >= calibration.threshold).any():
            raise checksums.Damage("its fit", repairable=True)


class Fitted(NamedTuple):
    config: TunedConfig
    fit: Fit
    encoders: EncoderSet
    texts: Texts


def fitted(database: Connection, path: Path) -> Fitted:
    tuning, fit = state.tuning(database), state.fit(database)
    if tuning is None or fit is None:
        raise SeenBeforeError("{gallery} has no classes yet; add some first", path)
    encoders, texts = state.encoders(database), state.texts(database)
    fit = replace(fit, settings=fit.settings.with_head(encoders.head)).with_texts(texts)
    return Fitted(tuning.config, fit, encoders, texts)


@contextmanager
def _reading_at(path: Path, opened: tuple[int, str]) -> Iterator[Connection]:
    with reading(path) as database:
        if state.revision(database) != opened:
            raise Stale("{gallery} has changed meanwhile; try again", path)
        yield database


def _read_at(
    path: Path,
    opened: tuple[int, str],
    classes: Mapping[int, Class],
    labels: Collection[int] | None,
    patches: bool = True,
    copies: bool = True,
) -> Subset:
    with _reading_at(path, opened) as database:
        return Subset.read(database, classes, labels, patches, copies)
