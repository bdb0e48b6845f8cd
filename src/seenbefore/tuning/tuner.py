"""How a gallery tunes itself: from a sample of its examples to views and a scorer."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from PIL import Image

from seenbefore import priors
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import FeatureSpec, pool
from seenbefore.encoders.registry import LARGE_VIT, STRONG, STRONG_VIEWS, TEXT_VIEW
from seenbefore.encoders.spec import COLOUR, Shape, View
from seenbefore.errors import MissingWeights
from seenbefore.images.augment import CROPPED
from seenbefore.images.wear import flatness
from seenbefore.progress import Progress
from seenbefore.scoring.examples import NEGATIVE, Examples, places, rows_in_turns
from seenbefore.scoring.name_evidence import NameEvidence
from seenbefore.scoring.scorers.base import META
from seenbefore.tuning import search, shapes, stronger
from seenbefore.tuning.config import Contest, TunedConfig
from seenbefore.tuning.first_guess import Weights, first_guess, with_helpers
from seenbefore.tuning.sample_views import SampleViews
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
        self._labels, self._folds = labels, folds
        fixed, sizes = encoders.main.fixed_shape, [image.size for image in images]
        shape_of = shapes.turned_shape if any_orientation else shapes.usual_shape
        self._usual, self._turns = fixed or shape_of(sizes, encoders.main.patch_size), 1
        if any_orientation:
            self._turns = priors.TURNS_OF_OBLONGS if shapes.is_oblong(self._usual) else priors.TURNS
        self.views = SampleViews(encoders, images, labels, self._turns, progress)
        self._surveyed: dict[View, Examples] = {}
        self._held_out = int((folds >= 0)[labels != NEGATIVE].sum())
        self._measured = self._held_out >= priors.ENOUGH_TO_SEARCH and labels[0] != labels[-1]
        tried = itertools.count(1)
        self._validator = CrossValidator(
            encoders, folds, lambda: progress("Comparing", next(tried), None), self._worn
        )

    def tune(self, effort: Effort, needs_text: bool = False) -> TunedConfig:
        """A gallery that `needs_text` gets the view for it, whatever else it chooses."""
        validator, views = self._validator, self._turnable(self._encoders.views)
        if effort == "best":
            validator.cost_exponent = 0
        best = guess = self._guess(views)
        if self._measured:
            self._look(views)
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

    def for_pile(self) -> TunedConfig:
        """For labels that are only guessed. They tell designs from photos, but they hide varieties
        of one thing, so photos get every helping view."""
        views = self._encoders.views
        if not (chosen := self._guess(views)).patch_view:
            chosen = Configuration.usual(chosen.shape, with_helpers(views, 1))
            many = len(self._labels) >= priors.PILE_WORTH_A_TRY
            if many and self._encoders.automatic and self._has([TEXT_VIEW]):
                chosen = stronger.weighted(chosen, priors.STRONG_WEIGHTS["pile"])
        return replace(self._config(chosen, None), lacked=tuple(self._lacked))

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
            strong, wins = stronger.contest(self._validator, small, strong)
        return strong if wins else small, self._contest(small, strong)

    def _try_all(
        self, small: Configuration, guess: Weights
    ) -> tuple[Configuration, Contest | None]:
        strong, validator = small, self._validator
        for encoder, use in (
            (LARGE_VIT, stronger.enlarged),
            (STRONG, partial(stronger.with_text_view, guess=guess)),
        ):
            if self._has(self._turnable(encoder.views)):
                strong = use(strong)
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
        others = [s for s in others if self._validator.could_win(best, replace(best, shape=s))]
        for shape in (others := others and self._promising(best, others)):
            self._embed(shape, best.weights)
        return self._validator.better(best, [replace(best, shape=shape) for shape in others])

    def _turnable(self, views: tuple[View, ...]) -> tuple[View, ...]:
        """A grid would not bear the angles between the turns."""
        if self._turns != priors.TURNS:
            return views
        return tuple(view for view in views if view.pooling != "grid") or views

    def _guess(self, views: Sequence[View]) -> Configuration:
        rows = self._even_sample(SURVEY_SIZE)
        main, count = views[0], min(8, -(-2 * SURVEY_SIZE // len(rows)))

        randoms = {row: np.random.default_rng(row) for row in rows}

        def crops() -> np.ndarray:
            cropped = (CROPPED(self._images[row], randoms[row]) for row in rows)
            outputs = self.views.outputs(self._usual, [main], cropped)
            return np.stack([pool(main, each[main], self.views.bases).vector for each in outputs])

        self._survey(views)
        rounds = (crops() for _ in range(count))
        weights = first_guess(views, self._surveyed[main].vectors, rounds, self._labels[rows])
        return Configuration.usual(self._usual, weights)

    def _survey(self, views: Sequence[View]) -> None:
        """Look at a few examples, and fit the grids' bases."""
        rows = self._even_sample(SURVEY_SIZE)
        self._surveyed |= self.views.pooled(self._usual, views, rows, "Surveying")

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

    def _embed(self, shape: Shape, views: Collection[View]) -> None:
        pooled = self._validator.pooled.setdefault(shape, {})
        if new := [view for view in views if view not in pooled]:
            tried = new[0].encoder if shape == self._usual else f"{shape.width}x{shape.height}"
            pooled |= self.views.pooled(shape, new, np.arange(len(self._labels)), f"Trying {tried}")

    def _worn(self, views: Collection[View]) -> tuple[np.ndarray, dict[View, Examples]]:
        """An encoder that has to run gives all its views, since later rivals may need them."""
        rows, needed = self._even_sample(WORN_SAMPLE), {v.encoder for v in (*views, COLOUR)}
        views = [view for view in self._validator.pooled[self._usual] if view.encoder in needed]
        return rows, self.views.pooled(self._usual, views, rows, "Wearing", worn=True)

    def _promising(self, best: Configuration, others: list[Shape]) -> list[Shape]:
        """Those that do better on some of the classes. Most do not, and are spared the rest."""
        testable = self._labels[(self._folds >= 0) & (self._labels != NEGATIVE)]
        step = min(priors.HEAT_SHARE, self._held_out // priors.ENOUGH_FOR_A_HEAT)
        classes = np.unique(testable)[:: max(step, 1)]
        if step < 2 or len(classes) < priors.CLASSES_FOR_A_HEAT:
            return others
        rows = np.flatnonzero(np.isin(self._labels, classes))
        heat = self._validator.for_part(rows)
        for shape in (best.shape, *others):
            stage = f"Trying {shape.width}x{shape.height}"
            heat.pooled[shape] = self.views.pooled(shape, best.weights, rows, stage)
        return [s for s in others if heat.loss(replace(best, shape=s)) < heat.loss(best)]

    def _even_sample(self, size: int) -> np.ndarray:
        return np.sort(rows_in_turns(self._labels)[:size])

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
        bases = {view: basis for view, basis in self.views.bases.items() if view in chosen.weights}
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
