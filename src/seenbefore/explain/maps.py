"""Heat maps for one image, from a gallery's own embedder and model."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
from PIL import Image

from seenbefore import priors
from seenbefore.arrays import block_means, unit
from seenbefore.encoders import pooling
from seenbefore.encoders.embedder import Embedded, Embedder
from seenbefore.encoders.features import FeatureSpec, pool
from seenbefore.encoders.pooling import Layout
from seenbefore.encoders.spec import COLOUR
from seenbefore.explain.occlusion import Occlusion, plain_cover
from seenbefore.explain.regions import colour_patches, regions
from seenbefore.parallel import one_blas_thread
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.model import Model, Scores
from seenbefore.scoring.patch_matching import best_match

PROBES = (16, 48)
PROBE_WORK = 22  # in all; DINOv2-small at 224x224 is about 1
PROBES_PER_REGION = 1.5
COMPARED_PHOTOS = 3  # each has to be embedded


class Maps:
    """Classes are columns of the model. A map is (rows, columns), and only above 0 counts."""

    def __init__(
        self,
        query: Embedded,
        embedder: Embedder,
        model: Model,
        pictures: Callable[[Sequence[int]], list[Image.Image]],
    ) -> None:
        """`pictures` gives the examples in those rows of the model."""
        self.embedded = Examples.of_queries([query.embedding])
        assert query.image, "it must not come from a cache"
        self.image, self._outputs = query.image, query.outputs[0]
        self.model, self._embedder, self._pictures = model, embedder, pictures
        self._features = embedder.features
        names = {view.encoder for view in self._features.gains if view != COLOUR}
        seen = [embedder.encoders.shape(name, self._features.shape) for name in names]
        height, width = np.max(seen, axis=0).tolist()  # so that a probe hides nothing else
        self._small = self.image.resize((width, height), Image.Resampling.BICUBIC)
        self.scores = self._score(self.embedded)

    def _embed(self, images: Iterable[Image.Image]) -> Examples:
        return Examples.of_queries(self._embedder.embeddings(images))

    def _layouts(self, images: Iterable[Image.Image]) -> list[Layout]:
        """Empty if the encoder does not show its patches."""
        encoders = self._embedder.encoders
        if not (view := encoders.grid_view(self._features)):
            return []
        patches = Embedder(encoders, FeatureSpec.of_views(self._features.shape, [view]))
        return [Layout(*each[view]) for each in patches.outputs(images)]

    def _score(self, embedded: Examples) -> Scores:
        with one_blas_thread():
            return self.model.score(embedded)

    def nearest_rows(self, column: int, count: int) -> list[int]:
        return self.model.nearest_rows(self.scores.cosines[0], column, count)

    def support(self, column: int) -> np.ndarray:
        """Where covering the image lowers the class's score. Covering any part of a design lowers
        it, so there each patch's share of the score counts as much."""
        heat = self._occlusion.heat(self._losses[:, column])
        upright = self._features.turns == 1
        grids = self._grid_shares(column) if upright and self.nearest_rows(column, 1) else None
        if grids is None or grids.shape != heat.shape:
            return heat
        return 1 + np.sum([(m - m.mean()) / (m.std() + 1e-12) for m in (heat, grids)], axis=0)

    def _grid_shares(self, column: int) -> np.ndarray | None:
        """Each patch's term in the product of the query with the class's centre."""
        features, whitening = self._features, self.model.whitening
        centre = self.model.centre(column)
        direction, start, terms = centre + centre @ whitening.effects.T @ whitening.axes, 0, []
        for view, gain in features.gains.items():
            output = self._outputs[view]
            own = pool(view, output, features.bases)
            part = slice(start, start := start + len(own.vector))
            if isinstance(output, Layout):
                patches = features.bases[view].reduce(output.patches) * gain / own.length
                cells = pooling.grid_weights(*patches.shape[:2])
                toward, origin = (
                    each[part].reshape(len(cells), -1) for each in (direction, whitening.origin)
                )
                term = (cells.T @ toward * patches.reshape(-1, patches.shape[2])).sum(axis=1)
                terms.append(
                    (term - cells.T @ (toward * origin).sum(axis=1)).reshape(patches.shape[:2])
                )
        return np.sum([t for t in terms if t.shape == terms[0].shape], axis=0) if terms else None

    def difference(self, column: int) -> np.ndarray:
        """Where the image is unlike the class's examples, though they are like each other."""
        rows = self.nearest_rows(column, priors.MATCHED_EXAMPLES)
        if self.model.matcher and self.embedded.patches is not None:
            # The check judges blocks of 2x2 patches; each patch gets the mean of its blocks.
            shortfall = self.model.matcher.shortfall(self.embedded.patches[0], rows)
            return block_means(block_means(np.pad(shortfall, 1, "edge")))
        if self._layout is None or self._features.bases:
            # What the score gains when a region comes from the nearest example instead.
            example = self._pictures(rows[:1])[0].resize(self._small.size)
            swapped = self._score(self._embed(self._occlusion.probes(self._small, example)))
            return self._occlusion.heat(
                (swapped.similarities - self.scores.similarities)[:, column]
            )
        # Photos are not aligned, so a patch may match anywhere, and the background must not count.
        photos = self._layouts(self._pictures(rows[:COMPARED_PHOTOS]))
        query, *theirs = (pooling.matchable_patches(*each) for each in (self._layout, *photos))
        mismatch = 1 - best_match(query, np.stack(theirs), slack=max(query.shape[:2]))
        moved = 1 - unit(self._covered.vectors) @ unit(self.embedded.vectors[0])
        return mismatch * self._occlusion.heat(moved).clip(0)

    @cached_property
    def _layout(self) -> Layout | None:
        return next(iter(self._layouts([self._small])), None)

    @cached_property
    def _occlusion(self) -> Occlusion:
        patches = self._layout.patches if self._layout else colour_patches(self._small)
        cost = self._embedder.encoders.cost(self._features.gains, self._features.shape)
        probes = int(np.clip(PROBE_WORK / cost, *PROBES))
        with one_blas_thread():
            return Occlusion.of(regions(patches, int(probes / PROBES_PER_REGION)), probes)

    @cached_property
    def _covered(self) -> Examples:
        return self._embed(self._occlusion.probes(self._small, plain_cover(self._small)))

    @cached_property
    def _losses(self) -> np.ndarray:
        """A described class's similarity moves with the other classes', so its score is taken."""
        whole, covered, shown = (
            self.scores,
            self._score(self._covered),
            self.scores.by_name.shape[1],
        )
        losses = whole.similarities - covered.similarities, whole.classes - covered.classes
        return np.hstack([losses[0][:, :shown], losses[1][:, shown:]])
