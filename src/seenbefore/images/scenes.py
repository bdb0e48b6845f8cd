"""What a gallery keeps of a boxed scene, to learn from it where subjects are."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from seenbefore.images.decode import decode

SCENE_SIDE = 1600
QUALITY = 90


@dataclass(frozen=True)
class Scene:
    origin: bytes  # see `Item.origin`
    file: bytes
    boxes: np.ndarray  # (subjects, 4), in fractions

    @classmethod
    def of(cls, origin: bytes, image: Image.Image, boxes: np.ndarray) -> "Scene":
        file = io.BytesIO()
        image.save(file, "JPEG", quality=QUALITY)
        return cls(origin, file.getvalue(), boxes)

    def decode(self) -> Image.Image:
        return decode(self.file, side=SCENE_SIDE)
