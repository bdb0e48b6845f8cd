"""Keep apart designs that differ in one emblem or legend, which an embedding barely shows.

Two images of a design also differ, in a serial number or a sticker. So it first learns from known
classes how well each kind of patch is matched in a classmate. For a patch of one image,

    surprise = (the mean match of the patches most like it - its match in the other image) / scatter

and two images differ by the mean surprise of the worst few blocks of either.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.arrays import block_means, evenly
from seenbefore.discovery.linkage import neighbours
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.features import FeatureSpec
from seenbefore.encoders.pooling import Basis, Layout, matchable_patches
from seenbefore.inputs.items import Item
from seenbefore.parallel import one_blas_thread
from seenbefore.scoring.patch_matching import best_match

LESSONS, LESSON_SIZE = 12, 4  # classes to learn from, and their images
FEWEST_LESSONS, SMALLEST_LESSON = 3, 3
REMEMBERED_PATCHES = 4000
REPRESENTATIVES, MOST_PARTS = 3, 8  # of a part; of a cluster


class _Seen(NamedTuple):
    patches: np.ndarray  # int8 (rows, columns, channels)
    expected: np.ndarray  # (rows, columns): each one's match in a classmate
    scatter: np.ndarray  # of that

    def differs_from(self, other: "_Seen") -> float:
        return max(self._surprise(other), other._surprise(self))

    def _surprise(self, other: "_Seen") -> float:
        match = best_match(self.patches, other.patches[None], priors.PATCH_SLACK)
        blocks = block_means((self.expected - match) / self.scatter)
        return float(np.sort(blocks, axis=None)[-priors.WORST_BLOCKS :].mean())


class TwinFinder:
    def __init__(self, embedder: Embedder, lessons: Mapping[int, Sequence[Item]]) -> None:
        """`embedder` has one grid view. `lessons` has some images of each of a few classes."""
        self._embedder = embedder
        layouts = {label: list(filter(None, self._layouts(own))) for label, own in lessons.items()}
        self._basis = Basis.fit(np.stack([e.patches for own in layouts.values() for e in own]))
        classes = {label: list(map(self._patches, own)) for label, own in layouts.items()}
        rows = [
            (np.full(patches.shape[:2], label), patches, _matches(patches, own))
            for label, own in classes.items()
            for patches in own
        ]
        labels, patches, matches = (
            np.stack(each).reshape(-1, *each[0].shape[2:]) for each in zip(*rows, strict=True)
        )
        kept = np.random.default_rng(0).permutation(len(labels))[:REMEMBERED_PATCHES]
        self._labels, self._matches = labels[kept], matches[kept]
        self._remembered = patches[kept].astype(np.float32)
        usual = [
            a.differs_from(b)
            for label, own in classes.items()
            for a, b in combinations([self._seen(each, label) for each in own], 2)
        ]
        self._cut = priors.TWIN_CUT * max(float(np.median(usual)), 1)

    @classmethod
    def of(
        cls, gallery: Embedder, classes: Iterable[tuple[int, Sequence[Item]]]
    ) -> "TwinFinder | None":
        """It learns from the first few `classes`, if they suffice."""
        encoders, features = gallery.encoders, gallery.features
        grids = [view for view in encoders.views if view.pooling == "grid"]
        large = ((label, own) for label, own in classes if len(own) >= SMALLEST_LESSON)
        lessons = {label: evenly(own, LESSON_SIZE) for label, own in islice(large, LESSONS)}
        if not grids or len(lessons) < FEWEST_LESSONS:
            return None
        deepest = max(grids, key=lambda view: view.layer)
        spec = FeatureSpec.of_views(features.shape, [deepest], features.turns)
        return cls(Embedder(encoders, spec), lessons)

    def parts(self, label: int, examples: Sequence[Item], images: Sequence[Item]) -> Iterator[int]:
        """A number for each image of a cluster. Part 0 has its `examples`, if there are any, and
        otherwise the first image. -1 is for those that fit none of too many parts."""
        first = [self._seen(self._patches(e), label) for e in self._layouts(examples) if e]
        parts = [first] if first else []
        for layout in self._layouts(images):
            if layout is None:
                yield -1
                continue
            seen = self._seen(self._patches(layout), label)
            differences = [np.mean(list(map(seen.differs_from, part))) for part in parts]
            if differences and min(differences) <= self._cut:
                part = parts[best := int(np.argmin(differences))]
                part += [seen] * (len(part) < REPRESENTATIVES)
                yield best
            elif len(parts) < MOST_PARTS:
                parts.append([seen])
                yield len(parts) - 1
            else:
                yield -1

    def _layouts(self, images: Iterable[Item]) -> Iterator[Layout | None]:
        for each in self._embedder.run(images):
            yield None if each.error else Layout(*next(iter(each.outputs[0].values())))

    def _patches(self, layout: Layout) -> np.ndarray:
        with one_blas_thread():
            reduced = self._basis.reduce(layout.patches)
        return matchable_patches(reduced, priors.TWIN_TINT * layout.tints)

    def _seen(self, patches: np.ndarray, label: int) -> _Seen:
        """Only other classes speak: its own may be the very twins in question."""
        others, flat = self._labels != label, patches.reshape(-1, patches.shape[2])
        with one_blas_thread():
            rows = neighbours(flat.astype("f4"), self._remembered[others], priors.LIKE_PATCHES)[0]
        matches, squares = np.moveaxis(self._matches[others][rows].mean(axis=1), 1, 0)
        scatter = np.sqrt((squares - matches**2).clip(0)) + priors.LEAST_PATCH_SCATTER
        return _Seen(patches, *(each.reshape(patches.shape[:2]) for each in (matches, scatter)))


def _matches(patches: np.ndarray, classmates: list[np.ndarray]) -> np.ndarray:
    """(rows, columns, 2): the mean of each patch's matches in the others, and of their squares."""
    others = [each for each in classmates if each is not patches] or classmates
    matches = np.stack([best_match(patches, each[None], priors.PATCH_SLACK) for each in others])
    return np.dstack([matches.mean(axis=0), (matches**2).mean(axis=0)])
