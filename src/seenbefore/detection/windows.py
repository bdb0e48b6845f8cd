"""The parts of a scene that the finder looks at, and the encoder's patches for them."""

import math
import threading
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image

from seenbefore import priors
from seenbefore.detection.geometry import around, centres, sides
from seenbefore.encoders.registry import FINDER_ENCODER, FINDER_LAYERS
from seenbefore.encoders.spec import Runnable, Shape
from seenbefore.parallel import within_core_limit

# Stored finders depend on these, so a change must have them learnt anew.
ASPECTS = (3 / 5, 1, 5 / 3)  # each is a graph to compile, so scenes are stretched to the nearest
CLOSE_GRID = Shape(10, 10)
CLOSE_CONTEXT, TIGHT_CONTEXT = 2.2, 1.6  # a window's side, over its box's
TILE_OVERLAP = 1.2
OUTPUTS = [f"patches{layer}" for layer in FINDER_LAYERS]


class Window(NamedTuple):
    edges: np.ndarray  # in the scene's pixels; it may reach past them
    grid: Shape  # in patches
    mirrored: bool = False

    @classmethod
    def close_to(cls, box: np.ndarray, mirrored: bool = False) -> "Window":
        """Half way from the box's proportions to a square, so that a poor box distorts little."""
        size = CLOSE_CONTEXT * np.sqrt(sides(box) * np.sqrt(sides(box).prod()))
        return cls(around(centres(box), size), CLOSE_GRID, mirrored)

    @classmethod
    def tight_on(cls, box: np.ndarray, mirrored: bool = False) -> "Window":
        return cls(around(centres(box), TIGHT_CONTEXT * sides(box)), CLOSE_GRID, mirrored)

    def to_grid(self, boxes: np.ndarray) -> np.ndarray:
        placed = (boxes - np.tile(self.edges[:2], 2)) / self._patch
        if self.mirrored:
            placed[:, [0, 2]] = self.grid.width - placed[:, [2, 0]]
        return placed

    def to_scene(self, boxes: np.ndarray) -> np.ndarray:
        """Of a window that is not mirrored."""
        return boxes * self._patch + np.tile(self.edges[:2], 2)

    @property
    def _patch(self) -> np.ndarray:
        return np.tile(sides(self.edges) / self.grid[::-1], 2)

    def pixels(self, scene: Image.Image, shape: Shape) -> np.ndarray:
        left, top = map(math.floor, self.edges[:2])
        size = math.ceil(self.edges[2]) - left, math.ceil(self.edges[3]) - top
        part = Image.new("RGB", size, tuple(FINDER_ENCODER.mean.astype(int).tolist()))
        part.paste(scene, (-left, -top))
        box = tuple((self.edges - (left, top, left, top)).tolist())
        pixels = np.asarray(part.resize(shape[::-1], Image.Resampling.BICUBIC, box, reducing_gap=3))
        return pixels[:, ::-1] if self.mirrored else pixels


class Survey(NamedTuple):
    """How closely the first look at a scene is taken."""

    patches: int  # in each window
    tiles: int  # along each side

    def windows(self, scene: Image.Image) -> list[Window]:
        """The whole scene, then any tiles."""
        size = np.array(scene.size, float)
        aspect = min(ASPECTS, key=lambda each: abs(math.log(each * size[1] / size[0])))
        grid = Shape(round((self.patches / aspect) ** 0.5), round((self.patches * aspect) ** 0.5))
        tile = size * TILE_OVERLAP / self.tiles
        places = np.linspace(0, 1, self.tiles if self.tiles > 1 else 0)
        corners = [(size - tile) * place for place in product(places, repeat=2)]
        edges = [np.r_[0, 0, size], *(np.r_[corner, corner + tile] for corner in corners)]
        return [Window(each, grid) for each in edges]

    @classmethod
    def for_subjects(cls, shares: np.ndarray) -> "Survey":
        """For subjects that take up those shares of their scenes."""
        wanted = priors.SUBJECT_SPAN**2 / np.quantile(shares, priors.SMALL_SUBJECTS)
        patches = min(priors.SURVEY_PATCHES, key=lambda each: abs(math.log(each / wanted)))
        return cls(patches, min(priors.MOST_TILES, max(1, round((wanted / patches) ** 0.5))))


class PatchEncoder:
    """Holds on to its networks, of which scenes of all shapes need four."""

    def __init__(self) -> None:
        self._networks: dict[Shape, Runnable] = {}
        self._lock = threading.Lock()
        self.lanes = self._network(self._shape(CLOSE_GRID)).lanes  # any download happens here

    def __call__(self, scene: Image.Image, window: Window) -> np.ndarray:
        """(rows, columns, channels)"""
        network = self._network(shape := self._shape(window.grid))
        with within_core_limit(self.lanes):
            outputs = network(window.pixels(scene, shape))
        return np.concatenate([outputs[name] for name in OUTPUTS], axis=-1)

    def _shape(self, grid: Shape) -> Shape:
        return Shape(*(FINDER_ENCODER.patch_size * side for side in grid))

    def _network(self, shape: Shape) -> Runnable:
        with self._lock:
            if shape not in self._networks:
                self._networks[shape] = FINDER_ENCODER.network(shape, OUTPUTS)
            return self._networks[shape]
