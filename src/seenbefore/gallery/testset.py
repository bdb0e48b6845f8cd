"""A folder of labelled test images, embedded for one or more galleries."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seenbefore.arrays import unit
from seenbefore.encoders.embedder import Embedding, Outputs
from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.gallery.labelling import Labelled, by_folder, groups_in
from seenbefore.gallery.results import Example
from seenbefore.gallery.snapshot import Snapshot
from seenbefore.images import likeness
from seenbefore.images.decode import decode
from seenbefore.images.find import Finder
from seenbefore.parallel import one_blas_thread
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import Examples

SAME_SKETCH = 0.995  # stricter than for folds, since a test image is left out on it


class _Look(NamedTuple):
    image: Labelled
    digest: bytes
    sketch: bytes
    embeddings: list[Embedding]  # for each gallery


@dataclass
class TestSet:
    """Images that any of the galleries has as an example are left out for all of them."""

    images: list[Labelled] = field(default_factory=list)
    embedded: list[Examples] = field(default_factory=list)  # for each gallery, with its labels
    duplicates: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, galleries: list[Snapshot], progress: Progress) -> "TestSet":
        if not folder.is_dir():
            raise SeenBeforeError(
                f"{folder} is not a folder; give one with a subfolder for each class"
            )
        images, problems = by_folder(list(Finder().find(folder)), groups_in([folder]))
        if problems and not images:
            raise SeenBeforeError(f"{folder} has no image to test on. {': '.join(problems[0])}")
        test = cls(failed=dict(problems))
        seen = list(test._embed(images, galleries, progress))
        for number, gallery in enumerate(galleries):
            vectors = (look.embeddings[number].vector for look in seen)
            gallery.cover({look.image.label or "" for look in seen}, vectors)
        rows: list[list[Embedding]] = []
        for each, digest, sketch, row in seen:
            twins = (_twin(g, digest, sketch, e) for g, e in zip(galleries, row, strict=True))
            if twin := next(filter(None, twins), None):
                test.duplicates[each.place] = twin.full_name
            else:
                test.images.append(each)
                rows.append(row)
        names = [each.label or "" for each in test.images]
        for number, gallery in enumerate(galleries):
            embeddings, labels = (row[number] for row in rows), gallery.labels_of(names)
            test.embedded.append(
                Examples.stack(labels, embeddings) if rows else gallery.examples[:0]
            )
        return test

    def _embed(
        self, images: list[Labelled], galleries: list[Snapshot], progress: Progress
    ) -> Iterator[_Look]:
        def look(each: Labelled) -> tuple[bytes, bytes, list[Outputs]] | ImageError:
            try:
                image = decode(each.found)
            except ImageError as error:
                return error
            outputs = [gallery.embedder(image) for gallery in galleries]
            return likeness.digest(image), likeness.sketch(image), outputs

        looks = counted(galleries[0].embedder.map(look, images), progress, "Testing", len(images))
        for each, seen in zip(images, looks, strict=True):
            if isinstance(seen, ImageError):
                self.failed[each.place] = str(seen)
                continue
            digest, sketch, outputs = seen
            with one_blas_thread():
                row = [g.recipe.blend.embed(o) for g, o in zip(galleries, outputs, strict=True)]
            yield _Look(each, digest, sketch, row)


def _twin(gallery: Snapshot, digest: bytes, sketch: bytes, embedding: Embedding) -> Example | None:
    """The example that this image repeats, perhaps resized or recompressed."""
    if digest in gallery.digests:
        return next(each for each in gallery.listed if each.id == gallery.digests[digest])
    alike = np.flatnonzero(gallery.sketches @ likeness.sketch_vectors([sketch])[0] > SAME_SKETCH)
    cosines = unit(gallery.examples.vectors[alike]) @ unit(embedding.vector)
    return (
        gallery.listed[alike[cosines.argmax()]]
        if (cosines > likeness.SAME_EMBEDDING).any()
        else None
    )
