"""How a gallery tunes itself: from a sample of its examples to a blend and a scorer."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from seenbefore.encoders.embedder import Blend, Embedder, Embedding, Output, Outputs, pool
from seenbefore.encoders.pooling import Basis
from seenbefore.encoders.spec import Encoder, Shape, View
from seenbefore.images.augment import altered_copy
from seenbefore.parallel import one_blas_thread
from seenbefore.progress import Progress, counted
from seenbefore.scoring import prior, search, shapes
from seenbefore.scoring.examples import STRANGER, Examples, places
from seenbefore.scoring.metric import affordable_copies
from seenbefore.scoring.protocol import Settings
from seenbefore.scoring.search import Candidate, Judge

SAMPLE_SIZE = 420
SAMPLE_CLASSES = 70
SAMPLE_STRANGERS = 60
SURVEY_SIZE = 48
LEAST_EVIDENCE = 10  # examples that can be held out
FAST_LOSS = 0.02  # of OSCR
UNMEASURED_FAST_SCALE = 0.75


@dataclass(frozen=True)
class Recipe:
    """What tuning chose, and on what grounds."""

    blend: Blend
    settings: Settings
    shares: Mapping[View, float]  # of the variance
    measured: bool  # by cross-validation; otherwise it is the first guess
    speedup: float | None = None  # for `tune --fast`: the work that the default takes, over this
    loss: float | None = None  # and the OSCR that it gave up, if that could be measured

    @property
    def layouts(self) -> bool:
        return search.layout_view(dict(self.shares)) is not None

    def settings_for(self, examples: int, wished: Mapping[str, Any]) -> Settings:
        """In a gallery of that size, with the settings that the user has set."""
        copies = affordable_copies(examples) if self.layouts else 0
        return replace(self.settings, metric_copies=copies, **wished)


def sample_rows(labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """A bounded, even sample of sorted labels, which prefers classes that can be held out."""
    random = np.random.default_rng(0)
    classes = random.permutation(np.unique(labels[labels != STRANGER]))
    testable = np.isin(classes, labels[folds >= 0])
    classes = classes[np.argsort(~testable, kind="stable")][:SAMPLE_CLASSES]
    # Within a class, take one from each fold in turn.
    by_fold = np.lexsort((random.random(len(labels)), folds, labels))
    turn = np.empty(len(labels), int)
    turn[by_fold] = places((labels * (folds.max() + 2) + folds)[by_fold])
    order = np.lexsort((turn, labels))
    order = order[np.argsort(places(labels), kind="stable")]
    own = order[np.isin(labels[order], classes)][:SAMPLE_SIZE]
    return np.sort(np.r_[order[labels[order] == STRANGER][:SAMPLE_STRANGERS], own])


class Tuner:
    def __init__(
        self,
        encoders: Mapping[str, Encoder],
        images: Sequence[Image.Image],
        labels: np.ndarray,
        folds: np.ndarray,
        progress: Progress,
    ) -> None:
        self._encoders = encoders
        self._images = images
        self._labels = labels
        self._progress = progress
        self._bases: dict[View, Basis] = {}
        self._measured = (folds >= 0)[labels != STRANGER].sum() >= LEAST_EVIDENCE and (
            labels[0] != labels[-1]
        )
        tried = itertools.count(1)
        self._judge = Judge(encoders, folds, lambda: progress("Comparing", next(tried), None))

    def tune(self, views: Sequence[View], fast: bool) -> Recipe:
        """`views` are those to choose from, the main encoder's first."""
        fixed = self._encoders[views[0].encoder].fixed_shape
        usual = fixed or shapes.usual_shape([image.size for image in self._images])
        guess, surveyed = self._survey(views, usual)
        if not self._measured:
            best = chosen = guess
            if fast and not fixed:
                chosen = replace(best, shape=shapes.scaled(usual, UNMEASURED_FAST_SCALE))
            return self._recipe(chosen, surveyed, best if fast else None)

        judge = self._judge
        self._embed(usual, views)
        best = search.choose_settings(judge, search.choose_views(judge, guess))
        others = [] if fixed else shapes.other_shapes(usual, fast)
        if fast:
            chosen = self._fastest(best, others)
        else:
            for shape in others:
                self._embed(shape, best.weights)
            chosen = judge.better(best, [replace(best, shape=shape) for shape in others])
        return self._recipe(chosen, judge.pooled[chosen.shape], best if fast else None)

    def embeddings(self, blend: Blend) -> list[Embedding]:
        """Of all its images, or of none if it chose the blend without looking at them all."""
        if not (pooled := self._judge.pooled.get(blend.shape)):
            return []
        rows = range(len(self._images))
        return [blend.join({v: pooled[v].embedding(row) for v in blend.gains}) for row in rows]

    def _survey(
        self, views: Sequence[View], shape: Shape
    ) -> tuple[Candidate, dict[View, Examples]]:
        """Look at a few examples: fit the grids' bases and make the first guess."""
        own = np.flatnonzero(self._labels != STRANGER)
        rows = np.sort(own[np.argsort(places(self._labels[own]), kind="stable")[:SURVEY_SIZE]])
        embedder, main = Embedder(self._encoders, shape, views), views[0]
        main_only = Embedder(self._encoders, shape, [main])

        def look(row: int) -> tuple[Outputs, list[Output]]:
            random, image = np.random.default_rng(row), self._images[row]
            count = min(8, -(-2 * SURVEY_SIZE // len(rows)))
            return embedder(image), [
                main_only(altered_copy(image, random))[main] for _ in range(count)
            ]

        looks = counted(embedder.map(look, rows), self._progress, "Surveying", len(rows))
        outputs, copies = zip(*looks, strict=True)
        for view in views:
            if view.pooling == "grid":
                self._bases[view] = Basis.fit(np.stack([each[view].patches for each in outputs]))
        labels = self._labels[rows]
        pooled = {
            view: Examples.stack(labels, (pool(view, each[view], self._bases) for each in outputs))
            for view in views
        }
        moved = [np.mean([pool(main, c, self._bases).vector for c in each], 0) for each in copies]
        weights = prior.first_guess(views, pooled[main].vectors, np.array(moved), labels)
        return Candidate.usual(shape, weights), pooled

    def _embed(self, shape: Shape, views: Collection[View]) -> None:
        embedder = Embedder(self._encoders, shape, views)
        stage = f"Trying {shape.width}x{shape.height}"
        outputs = embedder.map(embedder, self._images)
        with one_blas_thread():
            rows = [
                {view: pool(view, each[view], self._bases) for view in views}
                for each in counted(outputs, self._progress, stage, len(self._images))
            ]
        self._judge.pooled[shape] = {
            view: Examples.stack(self._labels, (row[view] for row in rows)) for view in views
        }

    def _fastest(self, best: Candidate, smaller: list[Shape]) -> Candidate:
        """The cheapest blend and shape that lose at most FAST_LOSS."""
        judge = self._judge
        least = judge.oscr(best) - FAST_LOSS
        singles = search.singles(judge, best.shape, checked=best.detail is not None)
        lighter = (*search.without_one_view(best), *singles)
        blends = [c for c in lighter if judge.cost(c) < judge.cost(best) and judge.oscr(c) >= least]
        blends.append(best)
        good = list(blends)
        for shape in smaller:
            self._embed(shape, list(dict.fromkeys(v for blend in blends for v in blend.weights)))
            blends = [c for b in blends if judge.oscr(c := replace(b, shape=shape)) >= least]
            if not blends:
                break
            good += blends
        return min(good, key=lambda c: (judge.cost(c), -judge.oscr(c)))

    def _recipe(
        self, chosen: Candidate, pooled: Mapping[View, Examples], slower: Candidate | None
    ) -> Recipe:
        bases = {view: self._bases[view] for view in chosen.weights if view in self._bases}
        blend = Blend(chosen.shape, search.gains(chosen.weights, pooled), bases, chosen.detail)
        total = sum(chosen.weights.values())
        shares = {view: weight / total for view, weight in chosen.weights.items()}
        recipe = Recipe(blend, chosen.settings, shares, bool(self._measured))
        if slower:
            judge = self._judge
            loss = judge.oscr(slower) - judge.oscr(chosen) if self._measured else None
            return replace(recipe, speedup=judge.cost(slower) / judge.cost(chosen), loss=loss)
        return recipe
