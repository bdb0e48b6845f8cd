"""What `embed` gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seenbefore.arrays import unit
from seenbefore.atomic import written_whole
from seenbefore.encoders.embedder import Embedded
from seenbefore.files import PathLike, check_output, make_folder, user_path
from seenbefore.images.decode import Box
from seenbefore.index.reader import Revision
from seenbefore.parallel import one_blas_thread
from seenbefore.results import Problem

WHOLE = 0.0, 0.0, 1.0, 1.0


@dataclass(frozen=True)
class Embeddings:
    """A row for each image or subject that could be read. Only those of one revision compare."""

    vectors: np.ndarray = field(repr=False)  # float32 (n, width), each of length 1
    paths: list[str | None] = field(repr=False)
    boxes: list[Box | None] = field(repr=False)
    indices: list[int] = field(repr=False)  # each one's image, among those that were given
    revision: int
    failed: list[Problem]
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, embedded: Iterable[Embedded], revision: Revision) -> "Embeddings":
        """One at a time, so that a vector does not depend on the others."""
        whitening, failed = revision.fit.whitening, []
        vectors, paths, boxes, indices = [], [], [], []
        for each in embedded:
            if each.error:
                failed.append(Problem(str(each.item), str(each.error)))
                continue
            with one_blas_thread():
                vectors.append(unit(whitening(each.embedding.vector)))
            paths.append(each.item.path)
            boxes.append(each.item.box)
            indices.append(each.item.index)
        matrix = np.array(vectors, np.float32).reshape(len(vectors), len(whitening.origin))
        return cls(matrix, paths, boxes, indices, revision.number, failed)

    def __len__(self) -> int:
        return len(self.vectors)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.vectors, dtype, copy=copy)

    def save(self, file: PathLike) -> None:
        """As NumPy's arrays `paths`, `vectors` and `boxes`, which load without pickle."""
        check_output(path := user_path(file), ".npz")
        make_folder(path.parent)
        with written_whole(path) as partial, partial.open("wb") as opened:
            np.savez(
                opened,
                paths=np.array([each or "" for each in self.paths], str),
                vectors=self.vectors,
                boxes=np.array([box or WHOLE for box in self.boxes], np.float32).reshape(-1, 4),
            )
