"""Pool a map of patches, or the pixels themselves, into one vector."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from seenbefore.arrays import principal_axes

GRID_CELLS = 32
GRID_CHANNELS = 64
COLOUR_SIDE, HUES, SATURATIONS, VALUES = 32, 24, 4, 3


@dataclass(frozen=True)
class Basis:
    """The main directions of a layer's patches, which keep a grid's width bounded."""

    mean: np.ndarray  # (channels,)
    axes: np.ndarray  # (channels, at most GRID_CHANNELS)

    @classmethod
    def fit(cls, maps: np.ndarray) -> "Basis":
        patches = maps.reshape(-1, maps.shape[-1])
        mean = patches.mean(axis=0)
        axes = principal_axes(patches - mean, GRID_CHANNELS)[1]
        return cls(mean, axes if axes.size else np.eye(len(mean), 1, dtype=np.float32))

    def reduce(self, patches: np.ndarray) -> np.ndarray:
        flat = (patches - self.mean).reshape(-1, len(self.mean))
        return (flat @ self.axes).reshape(*patches.shape[:2], -1)


@cache
def _centre_weights(rows: int, columns: int) -> np.ndarray:
    y, x = ((np.arange(count) + 0.5) * 2 / count - 1 for count in (rows, columns))
    weights = np.exp(-2 * (y[:, None] ** 2 + x**2)).ravel()
    return (weights / weights.sum()).astype(np.float32)


@cache
def _grid_weights(rows: int, columns: int) -> np.ndarray:
    """(cells, patches): each patch's share of each cell, with cells as square as they can be."""

    def overlap(patches: int, cells: int) -> np.ndarray:
        edges, starts = np.linspace(0, patches, cells + 1), np.arange(patches)
        shared = np.minimum(edges[1:, None], starts + 1) - np.maximum(edges[:-1, None], starts)
        return shared.clip(0) * cells / patches

    down = min(rows, max(1, round((GRID_CELLS * rows / columns) ** 0.5)))
    across = min(columns, max(1, GRID_CELLS // down))
    return np.kron(overlap(rows, down), overlap(columns, across)).astype(np.float32)


def mean(patches: np.ndarray) -> np.ndarray:
    return patches.mean(axis=(0, 1))


def centre(patches: np.ndarray) -> np.ndarray:
    """A mean that favours the middle, where the subject usually is."""
    rows, columns, channels = patches.shape
    return _centre_weights(rows, columns) @ patches.reshape(-1, channels)


def grid(patches: np.ndarray) -> np.ndarray:
    rows, columns, channels = patches.shape
    return (_grid_weights(rows, columns) @ patches.reshape(-1, channels)).ravel()


def colour(image: Image.Image) -> np.ndarray:
    """The root of a centre-weighted HSV histogram. Encoders learn to ignore colour, which is
    often all that tells two products apart."""
    small = image.resize((COLOUR_SIDE, COLOUR_SIDE), Image.Resampling.BOX).convert("HSV")
    sizes = (HUES, SATURATIONS, VALUES)
    bins = np.asarray(small).reshape(-1, 3) * np.array(sizes) // 256
    weights = _centre_weights(COLOUR_SIDE, COLOUR_SIDE)
    shares = np.bincount(np.ravel_multi_index(bins.T, sizes), weights, np.prod(sizes))
    return np.sqrt(shares).astype(np.float32)
