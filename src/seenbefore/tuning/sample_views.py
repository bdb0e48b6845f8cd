"""The views of the examples that a tuning sees. None is worked out twice."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
from PIL import Image

from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import Embedding, FeatureSpec, Outputs, pool
from seenbefore.encoders.pooling import Basis, Layout
from seenbefore.encoders.spec import COLOUR, Shape, View
from seenbefore.images.wear import worn_copy
from seenbefore.parallel import one_blas_thread
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import Examples


class SampleViews:
    def __init__(
        self,
        encoders: EncoderSet,
        images: Sequence[Image.Image],
        labels: np.ndarray,
        turns: int,
        progress: Progress,
    ) -> None:
        self._encoders, self._images, self._labels = encoders, images, labels
        self._turns, self._progress = turns, progress
        self.bases: dict[View, Basis] = {}  # each from the first images that its grid is asked of
        self._made = defaultdict[tuple[Shape, View, bool], dict[int, Embedding]](dict)

    def pooled(
        self,
        shape: Shape,
        views: Collection[View],
        rows: np.ndarray,
        stage: str,
        worn: bool = False,
    ) -> dict[View, Examples]:
        """Of those images, or of their first `worn` copies."""
        made, wanted = {view: self._of(shape, view, worn) for view in views}, set(rows.tolist())
        if new := [view for view in views if wanted - made[view].keys()]:
            missing = sorted({row for view in new for row in wanted - made[view].keys()})
            images = (worn_copy(self._images[r], 0) if worn else self._images[r] for r in missing)
            outputs = counted(self.outputs(shape, new, images), self._progress, stage, len(missing))
            with_bases = self._with_bases(new, outputs)
            with one_blas_thread():
                for row, each in zip(missing, with_bases, strict=True):
                    for view in new:
                        made[view][row] = pool(view, each[view], self.bases)
        labels = self._labels[rows]
        return {view: Examples.stack(labels, (made[view][row] for row in rows)) for view in views}

    def outputs(
        self, shape: Shape, views: Collection[View], images: Iterable[Image.Image]
    ) -> Iterator[Outputs]:
        """Of any images. They are not kept."""
        features = FeatureSpec.of_views(shape, views, self._turns)
        return Embedder(self._encoders, features).outputs(images)

    def embeddings(self, features: FeatureSpec, worn: bool = False) -> dict[int, Embedding]:
        """Those that are at hand, by row."""
        made = {view: self._of(features.shape, view, worn) for view in features.gains}
        rows = sorted(set.intersection(*map(set, made.values())))
        return {row: features.join({view: made[view][row] for view in made}) for row in rows}

    def _of(self, shape: Shape, view: View, worn: bool) -> dict[int, Embedding]:
        """An encoder with a shape of its own sees the same at any."""
        seen = shape if view == COLOUR else self._encoders.shape(view.encoder, shape)
        return self._made[seen, view, worn]

    def _with_bases(self, views: list[View], outputs: Iterable[Outputs]) -> Iterable[Outputs]:
        if grids := [view for view in views if view.pooling == "grid" and view not in self.bases]:
            outputs = list(outputs)
        for view in grids:
            self.bases[view] = Basis.fit(np.stack([Layout(*o[view]).patches for o in outputs]))
        return outputs
