"""Find the examples of a class that show one moment: near-copies, and the frames of a burst."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_rows, unit
from seenbefore.images.duplicates import FINGERPRINT_SIDE
from seenbefore.scoring.examples import Examples

COMPARED = 1000  # neighbouring examples of a class; a burst's frames are added close together
SAMPLED = 500  # examples, whose distances to other classes are measured


def near_copy_distance(examples: Examples) -> float:
    """The cosine distance within which two examples may be one picture. Where classes differ
    little, as on a production line, so must near-copies."""
    sample = examples[:: -(-len(examples) // SAMPLED)]
    distances = 1 - unit(sample.vectors) @ unit(examples.vectors).T
    gaps = np.where(sample.labels[:, None] != examples.labels, distances, np.inf).min(axis=1)
    if examples.labels[0] == examples.labels[-1] and len(examples) > priors.LONGEST_BURST:
        gaps = np.median(distances, axis=1)  # of a lone class, so many alike are how it looks
    return float(min(priors.NEAR_COPY, priors.NEAR_COPY_OF_GAP * np.median(gaps)))


def distinct_rows(examples: Examples, fingerprints: Sequence[bytes], near: float) -> np.ndarray:
    """A mask that leaves out each near-copy of an earlier example that is kept."""
    kept = np.ones(len(examples), bool)
    for rows in _neighbours(examples.labels) if near > 0 else ():
        if (close := np.tril(_distances(examples.vectors[rows]) < near, -1)).any():
            alike = _likeness([fingerprints[row] for row in rows]) > priors.SHIFTED_COPY
            first = connected(close & (alike | alike.T))
            # Frames that are both like a third are one picture, unless the chain is a long one.
            short = np.bincount(first)[first] <= priors.LONGEST_BURST
            copies = np.tril(first[:, None] == first, -1) & (close | short)
            for place in np.flatnonzero(copies.any(axis=1)):
                kept[rows[place]] = not (copies[place] & kept[rows]).any()
    return kept


def bursts(
    labels: np.ndarray, fingerprints: Sequence[bytes], times: np.ndarray, examples: Examples | None
) -> np.ndarray:
    """For each row, the first row of its burst. `times` are in seconds, or NaN. Before there are
    embedded `examples`, pixels and times decide alone."""
    first, times = np.arange(len(labels)), _believable(times, labels)
    near = 0 if examples is None else near_copy_distance(examples)
    for rows in _neighbours(labels):
        likeness = _likeness([fingerprints[row] for row in rows])
        linked = likeness > priors.SURE_COPY
        if examples is not None:
            distances = _distances(examples.vectors[rows])
            linked = (likeness > priors.SHIFTED_COPY) & (distances < near)
            linked |= likeness > priors.NEAR_DUPLICATE
            linked |= distances < priors.MOVED_COPY * near
        linked |= np.abs(times[rows, None] - times[rows]) <= priors.BURST_SECONDS
        first[rows] = rows[connected(linked)]
    return first


def connected(linked: np.ndarray) -> np.ndarray:
    """For each node of a graph (n, n), the first node of its component."""
    linked, first = linked | linked.T, np.arange(len(linked))
    while not np.array_equal(reached := np.where(linked, first, first[:, None]).min(axis=1), first):
        first = reached[reached]
    return first


def _neighbours(labels: np.ndarray) -> Iterator[np.ndarray]:
    for rows in class_rows(labels):
        if len(rows) > 1:
            yield from np.array_split(rows, -(-len(rows) // COMPARED))


def _believable(times: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A time that several classes share comes from a clock that was never set, or a program."""
    pairs = np.unique(np.c_[times, labels][~np.isnan(times)], axis=0)
    values, classes = np.unique(pairs[:, 0], return_counts=True)
    return np.where(np.isin(times, values[classes >= priors.STOPPED_CLOCK]), np.nan, times)


def _distances(vectors: np.ndarray) -> np.ndarray:
    return 1 - (directions := unit(vectors)) @ directions.T


def _likeness(fingerprints: list[bytes]) -> np.ndarray:
    """(n, n): the correlations of softened fingerprints, at the best shift of up to one cell."""
    side = FINGERPRINT_SIDE
    greys = np.frombuffer(b"".join(fingerprints), np.uint8).reshape(-1, side, side).astype("f4")
    soft = greys[:, 1:, 1:] + greys[:, :-1, 1:] + greys[:, 1:, :-1] + greys[:, :-1, :-1]

    def window(y: int, x: int) -> np.ndarray:
        cells = soft[:, y : y + side - 3, x : x + side - 3].reshape(len(soft), -1)
        return unit(cells - cells.mean(axis=1, keepdims=True))

    middle = window(1, 1)
    return np.max([middle @ window(y, x).T for y, x in product(range(3), repeat=2)], axis=0)
