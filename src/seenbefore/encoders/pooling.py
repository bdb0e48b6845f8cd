"""Pool a map of patches, or the pixels themselves, into one vector."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from seenbefore.arrays import principal_axes, unit

# Stored embeddings depend on these, so a change needs a new gallery format.
GRID_CELLS = 32
GRID_CHANNELS = 64
TINT_GAIN = 4
COLOUR_SIDE, HUES, SATURATIONS, VALUES = 32, 24, 4, 3


class Layout(NamedTuple):
    """What a grid view is pooled from."""

    patches: np.ndarray  # (rows, columns, channels)
    tints: np.ndarray  # (rows, columns, 3): each patch's colour, less its grey and the image's cast

    @classmethod
    def of(cls, patches: np.ndarray, image: Image.Image) -> "Layout":
        small = image.resize((patches.shape[1], patches.shape[0]), Image.Resampling.BOX)
        colours = np.asarray(small, np.float32) / 255
        colours -= colours.mean(axis=2, keepdims=True)
        return cls(patches, colours - colours.mean(axis=(0, 1)))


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
def centre_weights(rows: int, columns: int) -> np.ndarray:
    y, x = ((np.arange(count) + 0.5) * 2 / count - 1 for count in (rows, columns))
    weights = np.exp(-2 * (y[:, None] ** 2 + x**2)).ravel()
    return (weights / weights.sum()).astype(np.float32)


@cache
def grid_weights(rows: int, columns: int) -> np.ndarray:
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
    return centre_weights(rows, columns) @ patches.reshape(-1, channels)


def grid(patches: np.ndarray) -> np.ndarray:
    rows, columns, channels = patches.shape
    return (grid_weights(rows, columns) @ patches.reshape(-1, channels)).ravel()


def matchable_patches(reduced: np.ndarray, tints: np.ndarray) -> np.ndarray:
    """Each patch with its tint, as int8 of length 127."""
    joined = np.concatenate([unit(reduced), TINT_GAIN * tints], axis=2)
    return np.rint(127 * unit(joined)).astype(np.int8)


def colour(image: Image.Image) -> np.ndarray:
    """The root of a centre-weighted HSV histogram. Encoders learn to ignore colour, which is
    often all that tells two products apart."""
    small = image.resize((COLOUR_SIDE, COLOUR_SIDE), Image.Resampling.BOX).convert("HSV")
    sizes = (HUES, SATURATIONS, VALUES)
    bins = np.asarray(small).reshape(-1, 3) * np.array(sizes) // 256
    weights = centre_weights(COLOUR_SIDE, COLOUR_SIDE)
    shares = np.bincount(np.ravel_multi_index(bins.T, sizes), weights, np.prod(sizes))
    return np.sqrt(shares).astype(np.float32)
