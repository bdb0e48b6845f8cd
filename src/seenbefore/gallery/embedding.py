"""Embed images for a gallery's own use: its examples, their copies and test frames."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from seenbefore.encoders.embedder import Blend, Embedder, Embedding, Outputs
from seenbefore.images.augment import augmented_copy
from seenbefore.images.decode import decode
from seenbefore.images.find import Found
from seenbefore.images.likeness import digest
from seenbefore.parallel import one_blas_thread
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import Examples
from seenbefore.store import catalogue
from seenbefore.store.database import reading

FILES_AT_ONCE = 256


def embed(
    embedder: Embedder, blend: Blend, images: Iterable[bytes | Image.Image], copies: int = 0
) -> Iterator[Embedding]:
    """With that many augmented copies of each, which depend on its pixels alone."""

    def look(content: bytes | Image.Image) -> list[Outputs]:
        image = decode(Found(content))
        random = np.random.default_rng(list(digest(image)) if copies else 0)
        return [embedder(image), *(embedder(augmented_copy(image, random)) for _ in range(copies))]

    for outputs in embedder.map(look, images):
        with one_blas_thread():
            original, *others = map(blend.embed, outputs)
        yield original._replace(copies=Examples.of_queries(others).raw) if others else original


def embed_stored(
    path: Path,
    examples: list[int],
    embedder: Embedder,
    blend: Blend,
    copies: int,
    progress: Progress,
) -> dict[int, Embedding]:
    """Those of the examples that still exist, read a few at a time so that writers get a turn."""

    def pairs() -> Iterator[tuple[int, Embedding]]:
        for start in range(0, len(examples), FILES_AT_ONCE):
            with reading(path) as database:
                files = catalogue.images(database, examples[start : start + FILES_AT_ONCE])
            yield from zip(files, embed(embedder, blend, files.values(), copies), strict=True)

    return dict(counted(pairs(), progress, "Embedding", len(examples)))
