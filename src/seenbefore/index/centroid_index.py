"""A large gallery stays in its file: a query reads only the classes whose centres are nearest."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection
from dataclasses import replace
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_rows
from seenbefore.index.subset import Candidates, Subset
from seenbefore.scoring.centroids import CentroidSearch
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.scorers import SCORERS, is_own
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.whitening import Whitening
from seenbefore.store import catalogue, centres
from seenbefore.tuning.fitting import Fit

KEPT_BYTES = 2**30  # of classes that were read, for each kind of query


def is_large(sizes: Counter[int], settings: Settings) -> bool:
    return (
        sizes.total() > priors.LARGE_GALLERY
        and len(sizes) > priors.MANY_CLASSES
        and is_own(settings)
    )


class _Kept(NamedTuple):
    """One class, whitened."""

    subset: Subset
    lengths: np.ndarray


class CentroidIndex:
    def __init__(
        self,
        centroids: tuple[np.ndarray, np.ndarray],
        sizes: Counter[int],
        fit: Fit,
        worn: bool,
        read: Callable[[Collection[int]], Subset],
    ) -> None:
        """For `worn` queries, or for clean ones. It will `read` classes as they come near."""
        owners, means = centroids
        self._fit, self._worn, self._whitening, self._read = fit, worn, fit.space(worn), read
        self._search = CentroidSearch(owners, means, self._whitening)
        self._negatives = [NEGATIVE] * bool(sizes[NEGATIVE])
        usual_size = (sizes.total() - sizes[NEGATIVE]) / len(sizes.keys() - {NEGATIVE})
        self._shortlist = (
            priors.SHORTLIST if means.shape[1] <= 1024 else priors.SHORTLIST_OF_DESIGNS
        )
        self._neighbours = SCORERS[fit.settings.scorer].neighbours
        self._searched = max(self._neighbours, int(priors.SEARCHED_EXAMPLES / usual_size))
        each_example = 6 * means.shape[1] + 1000  # bytes: its vector, patches and entry
        self._room = max(4 * self._searched, int(KEPT_BYTES / (each_example * usual_size)))
        self._kept, self._lock = OrderedDict[int, _Kept](), threading.Lock()

    def rivals(self, vector: np.ndarray) -> list[int]:
        """The classes that the query would be compared with."""
        return self._near(vector, self._shortlist)

    def candidates(self, vector: np.ndarray, least: int, also: Collection[int]) -> Candidates:
        """Their vectors are whitened already."""
        labels = sorted({*self._near(vector, max(least, self._shortlist)), *also})
        subset = Subset.joined([each.subset for each in self._classes(self._negatives + labels)])
        return Candidates(subset, self._fit.model(subset.embedded, self._worn, mapped=True))

    def _near(self, vector: np.ndarray, count: int) -> list[int]:
        """The classes with the nearest centres, and those of all the examples that the scorer
        weighs. Each that was missed would raise the query's score past what the threshold knew."""
        if not self._neighbours:
            return self._search(vector, count)
        ranked = self._search(vector, max(count, self._searched))
        kept, point = self._classes(ranked[: self._searched]), self._whitening(vector)
        cosines = np.concatenate([k.subset.embedded.vectors @ point / k.lengths for k in kept])
        owners = np.concatenate([k.subset.embedded.labels for k in kept])
        return [*ranked[:count], *owners[np.argsort(-cosines)[: self._neighbours]].tolist()]

    def _classes(self, labels: list[int]) -> list[_Kept]:
        with self._lock:
            found = {label: self._kept[label] for label in labels if label in self._kept}
        if missing := [label for label in labels if label not in found]:
            read = self._read(missing).distinct(self._fit.near_copy)
            for own in map(read.__getitem__, class_rows(read.embedded.labels)):
                points = self._whitening(own.embedded.vectors)
                whitened = Examples(own.embedded.labels, points, own.embedded.patches)
                lengths = np.linalg.norm(points, axis=1).clip(1e-12)
                found[own.entries[0].label] = _Kept(replace(own, embedded=whitened), lengths)
        with self._lock:
            for label, kept in found.items():
                self._kept[label] = kept
                self._kept.move_to_end(label)
            while len(self._kept) > self._room:
                self._kept.popitem(last=False)
        return [found[label] for label in labels]


def neighbourhoods(database: Connection) -> list[int]:
    """Some classes of a large gallery with their nearest rivals: as hard as the whole."""
    owners, means = centres.read(database)
    centred = replace(Whitening.plain(means.shape[1]), origin=means.mean(axis=0, dtype=np.float32))
    search, sizes = CentroidSearch(owners, means, centred), catalogue.sizes(database)
    chosen, examples = {NEGATIVE}, 0
    for row in np.random.default_rng(0).permutation(len(owners)):
        new = set(search(means[row].astype(np.float32), priors.FITTED_RIVALS + 1)) - chosen
        chosen, examples = chosen | new, examples + sum(sizes[label] for label in new)
        if examples >= priors.FITTED_EXAMPLES:
            break
    return sorted(chosen)
