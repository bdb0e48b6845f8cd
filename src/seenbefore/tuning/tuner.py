"""How a gallery tunes itself: from a sample of its examples to views and a scorer."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from seenbefore import priors
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import Embedding, FeatureSpec, Outputs, pool
from seenbefore.encoders.pooling import Basis, Layout
from seenbefore.encoders.spec import Shape, View
from seenbefore.images.augment import CROPPED
from seenbefore.images.wear import flatness, worn_copy
from seenbefore.parallel import one_blas_thread
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import NEGATIVE, Examples, places
from seenbefore.scoring.scorers.base import META
from seenbefore.tuning import search, shapes
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.first_guess import first_guess
from seenbefore.tuning.search import Configuration, CrossValidator

SAMPLE_SIZE = 420
SAMPLE_CLASSES = 70
SAMPLE_NEGATIVES = 60
SURVEY_SIZE = 48
WORN_SAMPLE = 200


def sample_rows(labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """A bounded, even sample of sorted labels, which prefers classes that can be held out."""
    random = np.random.default_rng(0)
    classes = random.permutation(np.unique(labels[labels != NEGATIVE]))
    testable = np.isin(classes, labels[folds >= 0])
    classes = classes[np.argsort(~testable, kind="stable")][:SAMPLE_CLASSES]
    # Within a class, take one from each fold in turn.
    by_fold = np.lexsort((random.random(len(labels)), folds, labels))
    turn = np.empty(len(labels), int)
    turn[by_fold] = places((labels * (folds.max() + 2) + folds)[by_fold])
    order = np.lexsort((turn, labels))
    order = order[np.argsort(places(labels), kind="stable")]
    own = order[np.isin(labels[order], classes)][:SAMPLE_SIZE]
    return np.sort(np.r_[order[labels[order] == NEGATIVE][:SAMPLE_NEGATIVES], own])


class Tuner:
    def __init__(
        self,
        encoders: EncoderSet,
        images: Sequence[Image.Image],
        labels: np.ndarray,
        folds: np.ndarray,
        progress: Progress,
        any_orientation: bool = False,
    ) -> None:
        self._encoders = encoders
        self._images = images
        self._labels = labels
        self._progress = progress
        fixed, sizes = encoders.main.fixed_shape, [image.size for image in images]
        shape_of = shapes.turned_shape if any_orientation else shapes.usual_shape
        self._usual, self._turns = fixed or shape_of(sizes, encoders.main.patch_size), 1
        if any_orientation:
            self._turns = priors.TURNS_OF_OBLONGS if shapes.is_oblong(self._usual) else priors.TURNS
        self._bases: dict[View, Basis] = {}
        self._measured = (folds >= 0)[labels != NEGATIVE].sum() >= priors.ENOUGH_TO_SEARCH and (
            labels[0] != labels[-1]
        )
        tried = itertools.count(1)
        self._validator = CrossValidator(
            encoders, folds, lambda: progress("Comparing", next(tried), None)
        )

    def tune(self, fast: bool) -> TunedConfig:
        views, main = self._encoders.views, self._encoders.main
        fixed, usual = main.fixed_shape, self._usual
        if self._turns == priors.TURNS:  # a grid would not bear the angles between the turns
            views = tuple(view for view in views if view.pooling != "grid") or views
        guess, surveyed = self._survey(views, usual)
        if not self._measured:
            best = chosen = guess
            if fast and not fixed:
                chosen = replace(
                    best, shape=shapes.scaled(usual, priors.UNMEASURED_FAST_SCALE, main.patch_size)
                )
            return self._config(chosen, surveyed, best if fast else None)

        validator = self._validator
        self._embed(usual, views)
        self._embed_worn(usual, views)
        best = search.choose_settings(validator, search.choose_views(validator, guess))
        others = [] if fixed else shapes.other_shapes(usual, fast, main.patch_size)
        if fast:
            chosen = self._fastest(best, others)
        else:
            for shape in others:
                self._embed(shape, best.weights)
            chosen = validator.better(best, [replace(best, shape=shape) for shape in others])
        return self._config(chosen, validator.pooled[chosen.shape], best if fast else None)

    def embeddings(self, features: FeatureSpec) -> list[Embedding]:
        """Of all its images, or of none if it chose its views without looking at them all."""
        if not (pooled := self._validator.pooled.get(features.shape)):
            return []
        rows = range(len(self._images))
        return [
            features.join({v: pooled[v].embedding(row) for v in features.gains}) for row in rows
        ]

    def worn_embeddings(self, features: FeatureSpec) -> dict[int, Embedding]:
        """Of the first worn copies of some rows, if they were made at that shape."""
        if features.shape != self._usual or not (worn := self._validator.worn):
            return {}
        rows, pooled = worn
        return {
            row: features.join({view: pooled[view].embedding(place) for view in features.gains})
            for place, row in enumerate(rows.tolist())
        }

    def _survey(
        self, views: Sequence[View], shape: Shape
    ) -> tuple[Configuration, dict[View, Examples]]:
        """Look at a few examples: fit the grids' bases and make the first guess."""
        rows = self._even_sample(SURVEY_SIZE)
        main, count = views[0], min(8, -(-2 * SURVEY_SIZE // len(rows)))

        def crops(row: int) -> Iterator[Image.Image]:
            random = np.random.default_rng(row)
            return (CROPPED(self._images[row], random) for _ in range(count))

        surveyed = self._outputs(shape, views, (self._images[row] for row in rows))
        outputs = list(counted(surveyed, self._progress, "Surveying", len(rows)))
        copies = list(self._outputs(shape, [main], (crop for row in rows for crop in crops(row))))
        for view in views:
            if view.pooling == "grid":
                self._bases[view] = Basis.fit(
                    np.stack([Layout(*each[view]).patches for each in outputs])
                )
        labels = self._labels[rows]
        pooled = {
            view: Examples.stack(labels, (pool(view, each[view], self._bases) for each in outputs))
            for view in views
        }
        vectors = [pool(main, each[main], self._bases).vector for each in copies]
        moved = np.reshape(vectors, (len(rows), count, -1)).mean(axis=1)
        weights = first_guess(views, pooled[main].vectors, moved, labels)
        return Configuration.usual(shape, weights), pooled

    def _outputs(
        self, shape: Shape, views: Collection[View], images: Iterable[Image.Image]
    ) -> Iterator[Outputs]:
        return Embedder(self._encoders, FeatureSpec.of_views(shape, views, self._turns)).outputs(
            images
        )

    def _embed(self, shape: Shape, views: Collection[View]) -> None:
        stage = f"Trying {shape.width}x{shape.height}"
        self._validator.pooled[shape] = self._pooled(
            shape, views, self._images, self._labels, stage
        )

    def _embed_worn(self, shape: Shape, views: Collection[View]) -> None:
        rows = self._even_sample(WORN_SAMPLE)
        copies = (worn_copy(self._images[row], 0) for row in rows)
        self._validator.worn = (
            rows,
            self._pooled(shape, views, copies, self._labels[rows], "Wearing"),
        )

    def _even_sample(self, size: int) -> np.ndarray:
        own = np.flatnonzero(self._labels != NEGATIVE)
        return np.sort(own[np.argsort(places(self._labels[own]), kind="stable")[:size]])

    def _pooled(
        self,
        shape: Shape,
        views: Collection[View],
        images: Iterable[Image.Image],
        labels: np.ndarray,
        stage: str,
    ) -> dict[View, Examples]:
        outputs = counted(self._outputs(shape, views, images), self._progress, stage, len(labels))
        with one_blas_thread():
            rows = [{v: pool(v, each[v], self._bases) for v in views} for each in outputs]
        return {view: Examples.stack(labels, (row[view] for row in rows)) for view in views}

    def _fastest(self, best: Configuration, smaller: list[Shape]) -> Configuration:
        """The cheapest views and shape that lose at most `priors.FAST_LOSS`."""
        validator = self._validator
        least = validator.oscr(best) - priors.FAST_LOSS
        singles = search.singles(validator, best.shape, checked=best.patch_view is not None)
        lighter = (*search.without_one_view(best), *singles)
        configurations = [
            c
            for c in lighter
            if validator.cost(c) < validator.cost(best) and validator.oscr(c) >= least
        ]
        configurations.append(best)
        good = list(configurations)
        for shape in smaller:
            self._embed(
                shape,
                list(dict.fromkeys(v for features in configurations for v in features.weights)),
            )
            configurations = [
                c for b in configurations if validator.oscr(c := replace(b, shape=shape)) >= least
            ]
            if not configurations:
                break
            good += configurations
        return min(good, key=lambda c: (validator.cost(c), -validator.oscr(c)))

    def _config(
        self, chosen: Configuration, pooled: Mapping[View, Examples], slower: Configuration | None
    ) -> TunedConfig:
        bases = {view: self._bases[view] for view in chosen.weights if view in self._bases}
        features = FeatureSpec(
            chosen.shape,
            search.gains(chosen.weights, pooled),
            bases,
            chosen.patch_view,
            self._turns,
        )
        total = sum(chosen.weights.values())
        shares = {view: weight / total for view, weight in chosen.weights.items()}
        settings = replace(chosen.settings, scorer=META) if self._encoders.head else chosen.settings
        config = TunedConfig(
            features,
            settings,
            shares,
            bool(self._measured),
            float(np.median(list(map(flatness, self._images)))),
        )
        if slower:
            validator = self._validator
            loss = validator.oscr(slower) - validator.oscr(chosen) if self._measured else None
            return replace(
                config, speedup=validator.cost(slower) / validator.cost(chosen), loss=loss
            )
        return config
