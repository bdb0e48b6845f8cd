"""Arithmetic on boxes, which are rows of left, top, right and bottom."""

from collections.abc import Callable

import numpy as np

Overlap = Callable[[np.ndarray, np.ndarray], np.ndarray]


def sides(boxes: np.ndarray) -> np.ndarray:
    """Width and height."""
    return boxes[..., 2:4] - boxes[..., :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:4]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    return sides(boxes).prod(axis=-1)


def around(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def shared_areas(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(boxes, others), or (others,) for one box."""
    own = boxes[..., None, :]
    spans = np.minimum(own[..., 2:4], others[:, 2:4]) - np.maximum(own[..., :2], others[:, :2])
    return spans.clip(0).prod(axis=-1)


def iou(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union, with each of the others."""
    shared = shared_areas(box, others)
    return shared / (areas(box) + areas(others) - shared).clip(1e-12)


def nesting(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How much of the smaller of two boxes lies inside the larger."""
    return shared_areas(box, others) / np.minimum(areas(box), areas(others)).clip(1e-12)


def suppressed(found: np.ndarray, overlap: Overlap, most: float) -> np.ndarray:
    """Non-maximum suppression of rows whose fifth column is a confidence; the surest first."""
    waiting, kept = found[np.argsort(-found[:, 4], kind="stable")], [found[:0]]
    while len(waiting):
        kept.append(waiting[:1])
        waiting = waiting[1:][overlap(waiting[0], waiting[1:]) <= most]
    return np.concatenate(kept)
