"""Training images as batches of pixels."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from seenbefore.cores import cores
from seenbefore.encoders.spec import Shape
from seenbefore.images.augment import Augmenter, Size, masked_copy
from seenbefore.images.decode import decode
from seenbefore.parallel import ordered_map
from seenbefore.training.dataset import Dataset

CACHED_BYTES = 2**30
HEADROOM = 1.25  # so that a zoom finds further detail
AT_ONCE = 32


class BatchLoader:
    def __init__(
        self,
        data: Dataset,
        shape: Shape,
        augment: Augmenter,
        mask: float | None,
        device: torch.device,
        training_shape: Shape | None = None,
    ) -> None:
        self.shape = shape
        self._data, self._augment, self._mask, self._device = data, augment, mask, device
        self._training_size = (training_shape or shape)[::-1]
        self._kept_size = round(HEADROOM * shape.width), round(HEADROOM * shape.height)
        self._kept = lru_cache(CACHED_BYTES // (4 * int(np.prod(self._kept_size))))(self._shrunk)

    def plain(self, rows: np.ndarray) -> Iterator[Tensor]:
        """As a gallery would show them to the encoder."""

        def stack(part: np.ndarray) -> np.ndarray:
            return np.array([self._resized(row, self.shape[::-1]) for row in part])

        return self._tensors(stack, np.split(rows, range(AT_ONCE, len(rows), AT_ONCE)))

    def augmented(self, batches: list[np.ndarray], random: np.random.Generator) -> Iterator[Tensor]:
        def stack(batch: tuple[np.ndarray, np.random.Generator]) -> np.ndarray:
            return np.array([self._augmented(row, batch[1]) for row in batch[0]])

        return self._tensors(stack, zip(batches, random.spawn(len(batches)), strict=True))

    def _tensors(
        self, make: Callable[..., np.ndarray], items: Iterable[object]
    ) -> Iterator[Tensor]:
        # On a CPU, threads would only take turns with torch's.
        threads = min(4, cores()) if self._device.type == "cuda" else 0
        for pixels in ordered_map(make, items, threads) if threads else map(make, items):
            yield torch.from_numpy(pixels).to(self._device)

    def _resized(self, row: int, size: Size) -> Image.Image:
        return decode(self._data.files[row]).resize(size, Image.Resampling.BICUBIC)

    def _shrunk(self, row: int) -> Image.Image:
        return self._resized(row, self._kept_size)

    def _augmented(self, row: int, random: np.random.Generator) -> Image.Image:
        image = self._kept(row)
        if self._mask and row in self._data.boxes:
            image = masked_copy(image, random, self._data.boxes[row], self._mask, self._grey)
        return self._augment(image, random, self._training_size)

    @cached_property
    def _grey(self) -> int:
        return round(np.frombuffer(b"".join(self._data.fingerprints), np.uint8).mean())
