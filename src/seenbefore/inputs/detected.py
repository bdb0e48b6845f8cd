"""Cut scenes by the boxes that a detector finds in them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from seenbefore.errors import ImageError
from seenbefore.images.decode import Box
from seenbefore.inputs.items import Item
from seenbefore.parallel import ordered_map
from seenbefore.results import Detection

Cut = tuple[Item, list[Item]]  # an image, and an item for each of its boxes
DECIMALS = 5  # of a box's fractions


class Found(NamedTuple):
    box: Box
    detection: Detection
    label: str | None = None

    @classmethod
    def of(cls, edges: np.ndarray, size: Iterable[int], detection: Detection) -> "Found":
        """From pixels of an image of that size."""
        left, top, right, bottom = (edges[:4] / np.tile([*size], 2)).round(DECIMALS).tolist()
        return cls((left, top, right, bottom), detection)

    def cut_from(self, image: Item) -> Item:
        return replace(image, box=self.box, detection=self.detection, label=self.label)


class Detector(NamedTuple):
    detect: Callable[[Iterable[Image.Image]], Iterator[list[Found]]]  # for each scene, in order
    side: float  # the longest that it has use for, in pixels
    learnt: bool = False  # from the gallery's scenes, so its own boxes teach it nothing

    def cut(self, images: Iterable[Item]) -> Iterator[Cut]:
        waiting = deque[Cut]()  # so far only those that failed have an item

        def scenes() -> Iterator[Image.Image]:
            for image, scene in ordered_map(self._decoded, images):
                waiting.append((image, [scene] if isinstance(scene, Item) else []))
                if not isinstance(scene, Item):
                    yield scene

        for found in self.detect(scenes()):
            while waiting[0][1]:
                yield waiting.popleft()
            image, _ = waiting.popleft()
            yield image, [each.cut_from(image) for each in found]
        yield from waiting

    def _decoded(self, image: Item) -> tuple[Item, Image.Image | Item]:
        try:
            return image, image.decode(side=self.side)
        except ImageError as error:
            return image, image.failed(error)
