"""How a gallery tunes itself: from a sample of its examples to views and a scorer."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from PIL import Image

from seenbefore import priors
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import Embedding, FeatureSpec, Outputs, pool
from seenbefore.encoders.pooling import Basis, Layout
from seenbefore.encoders.registry import LARGE_VIT, STRONG, STRONG_VIEWS, TEXT_VIEW
from seenbefore.encoders.spec import COLOUR, Shape, View
from seenbefore.errors import MissingWeights
from seenbefore.images.augment import CROPPED
from seenbefore.images.wear import flatness, worn_copy
from seenbefore.parallel import one_blas_thread
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import NEGATIVE, Examples, places
from seenbefore.scoring.name_evidence import NameEvidence
from seenbefore.scoring.scorers.base import META
from seenbefore.tuning import search, shapes, stronger
from seenbefore.tuning.config import Contest, TunedConfig
from seenbefore.tuning.first_guess import Weights, first_guess
from seenbefore.tuning.search import Configuration, CrossValidator

SAMPLE_SIZE = 420
SAMPLE_CLASSES = 70
SAMPLE_NEGATIVES = 60
SURVEY_SIZE = 48
WORN_SAMPLE = 200
# "small" keeps to the small encoders, and so does "fast".
Effort = Literal["fast", "small", "usual", "best"]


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
        any_orientation: bool,
        offered: Callable[[], Mapping[int, np.ndarray]],
    ) -> None:
        """`offered` embeds the phrases that may stand for each class."""
        self._offered, self._lacked = offered, list[str]()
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
        self._surveyed: dict[View, Examples] = {}
        self._held_out = int((folds >= 0)[labels != NEGATIVE].sum())
        self._measured = self._held_out >= priors.ENOUGH_TO_SEARCH and labels[0] != labels[-1]
        tried = itertools.count(1)
        self._validator = CrossValidator(
            encoders, folds, lambda: progress("Comparing", next(tried), None)
        )

    def tune(self, effort: Effort, needs_text: bool = False) -> TunedConfig:
        """A gallery that `needs_text` gets the view for it, whatever else it chooses."""
        validator, views = self._validator, self._turnable(self._encoders.views)
        if effort == "best":
            validator.cost_exponent = 0
        best = guess = self._guess(views)
        if self._measured:
            self._look(views)
            self._wear(views)
            best = search.choose_settings(validator, search.choose_views(validator, guess))
        contest = None
        if self._encoders.automatic and effort in ("usual", "best"):
            try_stronger = self._try_all if effort == "best" else self._try_strong
            best, contest = try_stronger(best, guess.weights)
        chosen = self._reshaped(best, effort == "fast")
        slower = best if effort == "fast" else None
        if needs_text and TEXT_VIEW not in chosen.weights:
            self._look([TEXT_VIEW], chosen.shape)
            chosen = stronger.weighted(chosen, priors.STRONG_RIVALS[0])
            slower = slower and stronger.weighted(slower, priors.STRONG_RIVALS[0])
        return replace(self._config(chosen, slower), contest=contest, lacked=tuple(self._lacked))

    def _try_strong(
        self, small: Configuration, guess: Weights
    ) -> tuple[Configuration, Contest | None]:
        classes = len(set(self._labels.tolist()) - {NEGATIVE})
        if self._measured:
            wanted = stronger.leaves_errors(self._validator, small, self._held_out)
        else:
            wanted = classes >= priors.CLASSES_WORTH_A_TRY
        if not (wanted and self._has(STRONG_VIEWS)):
            return small, None
        strong, wins = stronger.with_text_view(small, guess), True
        if self._measured:
            wear = partial(self._wear, STRONG_VIEWS)
            strong, wins = stronger.contest(self._validator, small, strong, wear)
        return strong if wins else small, self._contest(small, strong)

    def _try_all(
        self, small: Configuration, guess: Weights
    ) -> tuple[Configuration, Contest | None]:
        strong, validator = small, self._validator
        for encoder, use in (
            (LARGE_VIT, stronger.enlarged),
            (STRONG, partial(stronger.with_text_view, guess=guess)),
        ):
            if self._has(views := self._turnable(encoder.views)):
                strong = use(strong)
                if self._measured:
                    self._wear(views)
        if self._measured:
            strong = search.choose_views(validator, validator.better(strong, [small]))
            strong = search.choose_settings(validator, strong)
        return strong, self._contest(small, strong)

    def _contest(self, small: Configuration, strong: Configuration) -> Contest:
        validator, errors = self._validator, None
        if self._measured:
            errors = 1 - validator.oscr(small), 1 - validator.oscr(strong)
        return Contest(validator.cost(strong) / validator.cost(small), errors)

    def _reshaped(self, best: Configuration, fast: bool) -> Configuration:
        encoders, patch_size = self._encoders, self._encoders.main.patch_size
        fixed = all(encoders[view.encoder].fixed_shape for view in best.weights if view != COLOUR)
        if not self._measured:
            smaller = shapes.scaled(self._usual, priors.UNMEASURED_FAST_SCALE, patch_size)
            return replace(best, shape=smaller) if fast and not fixed else best
        others = [] if fixed else shapes.other_shapes(self._usual, fast, patch_size)
        if fast:
            return self._fastest(best, others)
        for shape in others:
            self._embed(shape, best.weights)
        return self._validator.better(best, [replace(best, shape=shape) for shape in others])

    def _turnable(self, views: tuple[View, ...]) -> tuple[View, ...]:
        """A grid would not bear the angles between the turns."""
        if self._turns != priors.TURNS:
            return views
        return tuple(view for view in views if view.pooling != "grid") or views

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
            if pooled.keys() >= features.gains.keys()
        }

    def _guess(self, views: Sequence[View]) -> Configuration:
        rows = self._even_sample(SURVEY_SIZE)
        main, count = views[0], min(8, -(-2 * SURVEY_SIZE // len(rows)))

        def crops(row: int) -> Iterator[Image.Image]:
            random = np.random.default_rng(row)
            return (CROPPED(self._images[row], random) for _ in range(count))

        self._survey(views)
        copies = self._outputs(self._usual, [main], (crop for row in rows for crop in crops(row)))
        vectors = [pool(main, each[main], self._bases).vector for each in copies]
        moved = np.reshape(vectors, (len(rows), count, -1)).mean(axis=1)
        weights = first_guess(views, self._surveyed[main].vectors, moved, self._labels[rows])
        return Configuration.usual(self._usual, weights)

    def _survey(self, views: Sequence[View]) -> None:
        """Look at a few examples, and fit the grids' bases."""
        rows = self._even_sample(SURVEY_SIZE)
        surveyed = self._outputs(self._usual, views, (self._images[row] for row in rows))
        outputs = list(counted(surveyed, self._progress, "Surveying", len(rows)))
        for view in views:
            if view.pooling == "grid":
                self._bases[view] = Basis.fit(
                    np.stack([Layout(*each[view]).patches for each in outputs])
                )
            pooled = (pool(view, each[view], self._bases) for each in outputs)
            self._surveyed[view] = Examples.stack(self._labels[rows], pooled)

    def _has(self, views: Sequence[View]) -> bool:
        """Looks at the examples in those views, if their weights can be had."""
        try:
            self._look(views)
        except MissingWeights as error:
            self._lacked.append(str(error))
            return False
        return True

    def _look(self, views: Sequence[View], shape: Shape | None = None) -> None:
        """At all its images if it can measure, and otherwise at a few."""
        new = [view for view in views if view not in self._surveyed]
        if new and (not self._measured or any(view.pooling == "grid" for view in new)):
            self._survey(new)
        if not self._measured:
            return
        for each in dict.fromkeys([self._usual, shape or self._usual]):
            self._embed(each, views)
        if TEXT_VIEW in views:
            means = self._validator.pooled[self._usual][TEXT_VIEW].parted()[1].class_means()
            try:
                self._validator.names = NameEvidence.fit(means, self._offered())
            except MissingWeights as error:
                self._lacked.append(str(error))

    def _outputs(
        self, shape: Shape, views: Collection[View], images: Iterable[Image.Image]
    ) -> Iterator[Outputs]:
        return Embedder(self._encoders, FeatureSpec.of_views(shape, views, self._turns)).outputs(
            images
        )

    def _embed(self, shape: Shape, views: Collection[View]) -> None:
        """An encoder with a shape of its own sees the same at any."""
        usual = self._validator.pooled.get(self._usual, {})
        pooled = self._validator.pooled.setdefault(shape, {})
        for view in usual.keys() & set(views) - {COLOUR}:
            if self._encoders[view.encoder].fixed_shape:
                pooled[view] = usual[view]
        if new := [view for view in views if view not in pooled]:
            tried = new[0].encoder if shape == self._usual else f"{shape.width}x{shape.height}"
            pooled |= self._pooled(shape, new, self._images, self._labels, f"Trying {tried}")

    def _wear(self, views: Collection[View]) -> None:
        rows, pooled = self._validator.worn or (self._even_sample(WORN_SAMPLE), {})
        copies = (worn_copy(self._images[row], 0) for row in rows)
        pooled |= self._pooled(self._usual, views, copies, self._labels[rows], "Wearing")
        self._validator.worn = rows, pooled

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

    def _config(self, chosen: Configuration, slower: Configuration | None) -> TunedConfig:
        pooled = self._validator.pooled[chosen.shape] if self._measured else self._surveyed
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
