"""Find examples and classes that are probably wrong.

Points are centred and of length 1. They are not whitened: wrong labels would have taught that.
An example's affinity to a class is its mean cosine to the three nearest there.
"""

from collections.abc import Iterator

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_means, class_rows, unit
from seenbefore.discovery.linkage import average_linkage, neighbours
from seenbefore.discovery.space import tightness
from seenbefore.images.duplicates import fingerprint_vectors

NEIGHBOURS, NEAREST, NEAR_CLASSES = 8, 3, 3


class Anomalies:
    def __init__(self, points: np.ndarray, labels: np.ndarray) -> None:
        """`labels` is sorted and holds every number from 0 up."""
        self._points, self._labels = points, labels
        self._members = class_rows(labels)
        self._rows, self._cosines = self._neighbours()
        self._usual = 0.0  # affinity
        self.mislabelled = dict(self._mislabelled())  # row to its likely class, the surest first
        sound = (rows[~np.isin(rows, list(self.mislabelled))] for rows in self._members)
        self._sound = [a if len(a) else b for a, b in zip(sound, self._members, strict=True)]

    def _neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """Sought in an example's own class, and in those whose centres are near its members."""
        points, count = self._points, NEIGHBOURS + 1
        near = neighbours(points, unit(class_means(points, self._labels)), NEAR_CLASSES)[0]
        rows = np.arange(len(points))[:, None].repeat(count, axis=1)
        cosines = np.full(rows.shape, -1, np.float32)
        for label, own in enumerate(self._members):
            among = np.concatenate([self._members[each] for each in np.union1d(near[own], label)])
            found, products = neighbours(points[own], points[among], count)
            rows[own, : found.shape[1]], cosines[own, : found.shape[1]] = among[found], products
        return rows, cosines

    def _mislabelled(self) -> list[tuple[int, int]]:
        points, labels = self._points, self._labels
        own = np.concatenate(
            [
                neighbours(points[rows], points[rows], NEAREST + 1)[1][:, 1:].mean(axis=1)
                if len(rows) > 1
                else [np.nan]
                for rows in self._members
            ]
        )
        if np.isnan(own).all():
            return []
        self._usual, found = float(np.nanmedian(own)), []
        needed = own + priors.MISLABELLED_LEAD * self._usual
        rivals = (labels[self._rows] != labels[:, None]) & (self._cosines > needed[:, None])
        for row in np.flatnonzero(rivals.any(axis=1)):
            affinity, label = max(
                (np.sort(points[self._members[label]] @ points[row])[-NEAREST:].mean(), label)
                for label in set(labels[self._rows[row, rivals[row]]].tolist())
            )
            if affinity > needed[row]:
                found.append((own[row] - affinity, int(row), label))
        return [(row, label) for _, row, label in sorted(found)]

    def duplicates(self, fingerprints: list[bytes]) -> Iterator[tuple[int, int]]:
        """Each example that nearly repeats an earlier one, and that one."""
        for row, (near, cosines) in enumerate(zip(self._rows, self._cosines, strict=True)):
            earlier = near[(near < row) & (cosines > priors.SAME_EMBEDDING)]
            if len(earlier):
                greys = fingerprint_vectors([fingerprints[each] for each in (row, *earlier)])
                if len(twins := earlier[greys[1:] @ greys[0] > priors.NEAR_DUPLICATE]):
                    yield row, int(twins.min())

    def worse_first(self, row: int, twin: int) -> tuple[int, int]:
        """Of two copies in different classes, one is less like the rest of its own."""

        def affinity(copy: int) -> float:
            others = np.setdiff1d(self._members[self._labels[copy]], copy)
            if not len(others):
                return priors.LONE_AFFINITY * self._usual
            return float(np.sort(self._points[others] @ self._points[copy])[-NEAREST:].mean())

        apart = self._labels[row] != self._labels[twin]
        return (twin, row) if apart and affinity(twin) < affinity(row) else (row, twin)

    def same_classes(self) -> list[tuple[int, int]]:
        """Pairs that are as close to each other as each is to itself. Where a class exists twice,
        its examples pass for mislabelled, and leaving those out would draw the two apart."""
        return sorted({*self._close(self._members), *self._close(self._sound)})

    def _close(self, members: list[np.ndarray]) -> Iterator[tuple[int, int]]:
        means = np.stack([self._points[rows].mean(axis=0) for rows in members])
        sizes = np.array([len(rows) for rows in members])
        if not (sizes > 1).any():
            return
        within = tightness(means, sizes)
        within = np.where(sizes > 1, within, within[sizes > 1].max()).clip(0.05)
        scaled = (means / np.sqrt(within)[:, None]).astype(np.float32)
        rows, ratios = neighbours(scaled, scaled, 3)
        needed = np.interp(np.minimum(sizes[:, None], sizes[rows]), *priors.ONE_CLASS)
        for a, place in zip(*np.nonzero(ratios > needed), strict=True):
            if (b := int(rows[a, place])) != a:
                yield min(int(a), b), max(int(a), b)

    def mixed_classes(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each class that falls into two, and the rows of the smaller part."""
        for label, rows in enumerate(self._sound):
            if len(rows) < 2 * priors.FEWEST_IN_PART:
                continue
            points = self._points[rows]
            usual = np.median(neighbours(points, points, 2)[1][:, 1])
            parts = average_linkage(points, np.ones(len(rows)), 0, priors.TWO_CLASSES * usual)
            parts = np.unique(parts, return_inverse=True)[1]
            sizes = np.bincount(parts)
            largest = np.argsort(-sizes, kind="stable")[:2]
            if len(largest) == 2 and sizes[largest[1]] >= max(
                priors.FEWEST_IN_PART, priors.LEAST_PART * len(rows)
            ):
                order = np.argsort(parts, kind="stable")
                a, b = means = class_means(points[order], parts[order])[largest]
                if a @ b < priors.TWO_CLASSES * np.sqrt(
                    tightness(means, sizes[largest]).clip(0).prod()
                ):
                    yield label, rows[parts == largest[1]]
