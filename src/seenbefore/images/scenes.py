"""What a gallery keeps of a boxed scene, to learn from it where subjects are."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from seenbefore.images.decode import decode
from seenbefore.images.duplicates import digest

SCENE_SIDE = 1600
QUALITY = 90


@dataclass(frozen=True)
class Scene:
    digest: bytes  # of its pixels
    file: bytes
    boxes: np.ndarray  # (subjects, 4), in fractions
    crops: frozenset[bytes]  # the digests that its subjects have as examples

    @classmethod
    def of(cls, image: Image.Image, boxes: np.ndarray, crops: frozenset[bytes]) -> "Scene":
        file = io.BytesIO()
        image.save(file, "JPEG", quality=QUALITY)
        return cls(digest(image), file.getvalue(), boxes, crops)

    def decode(self) -> Image.Image:
        return decode(self.file, side=SCENE_SIDE)
