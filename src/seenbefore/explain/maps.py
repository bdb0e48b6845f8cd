"""Heat maps for one image, from a gallery's own embedder and model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from seenbefore.arrays import unit
from seenbefore.encoders import pooling
from seenbefore.encoders.embedder import Blend, Embedder, pool
from seenbefore.encoders.pooling import Layout
from seenbefore.explain.occlusion import Occlusion, plain_cover
from seenbefore.explain.regions import colour_patches, regions
from seenbefore.parallel import one_blas_thread
from seenbefore.scoring.detail import COMPARED_EXAMPLES, best_match, in_blocks
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.model import Model, Scores

PROBES = (16, 48)
PROBE_WORK = 22  # in all; DINOv2-small at 224x224 is about 1
PROBES_PER_REGION = 1.5
COMPARED_PHOTOS = 3  # each has to be embedded


@dataclass(frozen=True)
class Lens:
    """One revision of a gallery, as far as maps need it."""

    embedder: Embedder
    blend: Blend
    cost: float  # of embedding one image
    layout: Callable[[Image.Image], Layout] | None  # if the encoder shows its patches

    def embed(self, images: Sequence[Image.Image]) -> Examples:
        outputs = list(self.embedder.map(self.embedder, images))
        with one_blas_thread():
            return Examples.of_queries(map(self.blend.embed, outputs))


class Look:
    """An image as the gallery sees it."""

    def __init__(self, lens: Lens, image: Image.Image) -> None:
        self.lens, self.image, self.outputs = lens, image, lens.embedder(image)
        with one_blas_thread():
            self.embedded = Examples.of_queries([lens.blend.embed(self.outputs)])


class Maps:
    """Classes are columns of the model. A map is (rows, columns), and only above 0 counts."""

    def __init__(
        self, look: Look, model: Model, pictures: Callable[[Sequence[int]], list[Image.Image]]
    ) -> None:
        """`pictures` gives the examples in those rows of the model."""
        self.lens, self.image, self.embedded = look.lens, look.image, look.embedded
        self.model, self.pictures, self._outputs = model, pictures, look.outputs
        self._small = self.image.resize(self.lens.blend.shape[::-1], Image.Resampling.BICUBIC)
        self.scores = self._score(self.embedded)

    def _score(self, embedded: Examples) -> Scores:
        with one_blas_thread():
            return self.model.score(embedded)

    def nearest_rows(self, column: int, count: int) -> list[int]:
        return self.model.nearest_rows(self.scores.cosines[0], column, count)

    def support(self, column: int) -> np.ndarray:
        """Where covering the image lowers the class's score. A design suffers from any cover, so
        its grids' own account counts as much."""
        heat = self._occlusion.heat(self._losses[:, column])
        grids = self._grid_shares(column)
        if grids is None or grids.shape != heat.shape:
            return heat
        return 1 + np.sum([(m - m.mean()) / (m.std() + 1e-12) for m in (heat, grids)], axis=0)

    def _grid_shares(self, column: int) -> np.ndarray | None:
        """Each patch's term in the product of the query with the class's centre."""
        blend, metric, centre = (
            self.lens.blend,
            self.model.metric,
            self.model.centre(column),
        )
        direction, start, terms = centre + centre @ metric.effects.T @ metric.axes, 0, []
        for view, gain in blend.gains.items():
            output = self._outputs[view]
            own = pool(view, output, blend.bases)
            part = slice(start, start := start + len(own.vector))
            if isinstance(output, Layout):
                patches = blend.bases[view].reduce(output.patches) * gain / own.length
                cells = pooling.grid_weights(*patches.shape[:2])
                toward, origin = (
                    each[part].reshape(len(cells), -1) for each in (direction, metric.origin)
                )
                term = (cells.T @ toward * patches.reshape(-1, patches.shape[2])).sum(axis=1)
                terms.append(
                    (term - cells.T @ (toward * origin).sum(axis=1)).reshape(patches.shape[:2])
                )
        return np.sum([t for t in terms if t.shape == terms[0].shape], axis=0) if terms else None

    def difference(self, column: int) -> np.ndarray:
        """Where the image is unlike the class's examples, though they are like each other."""
        lens, rows = self.lens, self.nearest_rows(column, COMPARED_EXAMPLES)
        if self.model.detail and self.embedded.patches is not None:
            # The check judges blocks of 2x2 patches; each patch gets the mean of its blocks.
            shortfall = self.model.detail.shortfall(self.embedded.patches[0], rows)
            return in_blocks(in_blocks(np.pad(shortfall, 1, "edge")))
        if lens.layout is None or self._layout is None or lens.blend.bases:
            # What the score gains when a region comes from the nearest example instead.
            example = self.pictures(rows[:1])[0].resize(self._small.size)
            swapped = self._score(lens.embed(self._occlusion.probes(self._small, example)))
            return self._occlusion.heat(
                (swapped.similarities - self.scores.similarities)[:, column]
            )
        # Photos are not aligned, so a patch may match anywhere, and the background must not count.
        photos = lens.embedder.map(lens.layout, self.pictures(rows[:COMPARED_PHOTOS]))
        query, *theirs = (pooling.details(*each) for each in (self._layout, *photos))
        mismatch = 1 - best_match(query, np.stack(theirs), slack=max(query.shape[:2]))
        moved = 1 - unit(self._covered.vectors) @ unit(self.embedded.vectors[0])
        return mismatch * self._occlusion.heat(moved).clip(0)

    @cached_property
    def _layout(self) -> Layout | None:
        return self.lens.layout(self._small) if self.lens.layout else None

    @cached_property
    def _occlusion(self) -> Occlusion:
        patches = self._layout.patches if self._layout else colour_patches(self._small)
        probes = int(np.clip(PROBE_WORK / self.lens.cost, *PROBES))
        with one_blas_thread():
            return Occlusion.of(regions(patches, int(probes / PROBES_PER_REGION)), probes)

    @cached_property
    def _covered(self) -> Examples:
        return self.lens.embed(self._occlusion.probes(self._small, plain_cover(self._small)))

    @cached_property
    def _losses(self) -> np.ndarray:
        return self.scores.similarities - self._score(self._covered).similarities
