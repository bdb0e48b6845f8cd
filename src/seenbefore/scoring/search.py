"""Choose views and settings by cross-validation, leaving the first guess only on evidence."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from seenbefore.encoders.spec import COLOUR, Encoder, Shape, View
from seenbefore.parallel import THREADS, one_blas_thread, ordered_map
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.prior import Weights
from seenbefore.scoring.protocol import Settings
from seenbefore.scoring.validation import SOFTNESS, cross_validate

MAX_VIEWS = 4
ERROR_FLOOR = 0.02  # below this, errors on a sample say little about errors to come
COST_EXPONENT = 0.025  # small, so that saving work alone never clears the margin for a change
DECODING_COST = 0.05
LEAST_VARIANCE = 0.05
SHRINKAGES = (0.003, 0.01, 0.03)
FOR_LAYOUTS = Settings("prototype", shrinkage=0.003)
DETAIL_ALLOWANCE = 0.02  # of OSCR; its gain is on look-alikes, which examples seldom include


@dataclass(frozen=True)
class Candidate:
    shape: Shape
    weights: Weights
    settings: Settings
    detail: View | None = None

    @classmethod
    def usual(cls, shape: Shape, weights: Weights) -> "Candidate":
        """With the scorer that most often suits such a blend; layouts get the detail check."""
        layout = layout_view(weights)
        return cls(shape, weights, FOR_LAYOUTS if layout else Settings(), layout)

    @property
    def unchecked(self) -> "Candidate":
        """Without the detail check, which is slow to cross-validate."""
        return replace(self, detail=None)


def layout_view(weights: Weights) -> View | None:
    """The heaviest grid, if grids carry the blend: then its images must be roughly aligned."""
    grids = {view: weight for view, weight in weights.items() if view.pooling == "grid"}
    carried = 2 * sum(grids.values()) >= sum(weights.values())
    return max(grids, key=lambda view: grids[view]) if carried else None


def gains(weights: Weights, pooled: Mapping[View, Examples]) -> dict[View, float]:
    """What to multiply each view by, so that it holds its weight's share of the variance."""
    total = sum(weights.values())
    return {
        view: (weight / total / max(float(pooled[view].vectors.var(0).sum()), LEAST_VARIANCE))
        ** 0.5
        for view, weight in weights.items()
    }


def work(encoders: Mapping[str, Encoder], views: Collection[View], shape: Shape) -> float:
    """For one image; DINOv2-small at 224x224 is about 1."""
    each_pixel = sum(
        encoders[name].cost(max(view.layer for view in views if view.encoder == name))
        for name in {view.encoder for view in views if view != COLOUR}
    )
    return DECODING_COST + each_pixel * shape.height * shape.width / 224**2


class Judge:
    """Cross-validates candidates on one sample of examples."""

    def __init__(
        self, encoders: Mapping[str, Encoder], folds: np.ndarray, tick: Callable[[], None]
    ) -> None:
        self.pooled: dict[Shape, dict[View, Examples]] = {}
        self._encoders = encoders
        self._folds = folds
        self._tick = tick
        self._grams: dict[tuple[Shape, View], np.ndarray] = {}
        self._verdicts: dict[str, tuple[float, float]] = {}
        # The gain in log error that a change must bring; small samples are easily fooled.
        self.margin = 0.04 + 7 / max(1, int((folds >= 0).sum()))

    def oscr(self, candidate: Candidate) -> float:
        return self._verdict(candidate)[0]

    def cost(self, candidate: Candidate) -> float:
        return work(self._encoders, candidate.weights, candidate.shape)

    def loss(self, candidate: Candidate) -> float:
        error = 1 - self._verdict(candidate)[1]
        return float(np.log(error + ERROR_FLOOR) + COST_EXPONENT * np.log(self.cost(candidate)))

    def better(self, holder: Candidate, rivals: Iterable[Candidate], proof: float = 1) -> Candidate:
        """The best rival if it wins by `proof` margins, otherwise the holder."""
        best = self.best([holder, *rivals])
        return best if self.loss(best) < self.loss(holder) - proof * self.margin else holder

    def best(self, candidates: Collection[Candidate]) -> Candidate:
        self._try(candidates)
        return min(candidates, key=self.loss)

    def _verdict(self, candidate: Candidate) -> tuple[float, float]:
        if (key := repr(candidate)) not in self._verdicts:
            self._try([candidate])
        return self._verdicts[key]

    def _try(self, candidates: Collection[Candidate]) -> None:
        def verdict(candidate: Candidate) -> tuple[float, float]:
            validation = cross_validate(self._examples(candidate), self._folds, candidate.settings)
            return validation.oscr(), validation.oscr(SOFTNESS)

        new = {key: each for each in candidates if (key := repr(each)) not in self._verdicts}
        with one_blas_thread():  # the matrices are too small to share out
            for key, found in zip(new, ordered_map(verdict, new.values(), THREADS), strict=True):
                self._verdicts[key] = found
                self._tick()

    def _examples(self, candidate: Candidate) -> Examples:
        """The blend in n coordinates for n examples: the same dot products, far less work."""
        pooled = self.pooled[candidate.shape]
        labels = next(iter(pooled.values())).labels
        gram = 1e-7 * np.eye(len(labels))
        for view, gain in gains(candidate.weights, pooled).items():
            if (candidate.shape, view) not in self._grams:
                vectors = pooled[view].vectors.astype(np.float64)
                self._grams[candidate.shape, view] = vectors @ vectors.T
            gram += gain**2 * self._grams[candidate.shape, view]
        patches = pooled[candidate.detail].patches if candidate.detail else None
        return Examples(labels, np.linalg.cholesky(gram).astype(np.float32), patches)


def choose_views(judge: Judge, guess: Candidate) -> Candidate:
    """Try each view alone, then add views greedily, then drop any that does harm."""
    views, unchecked = list(judge.pooled[guess.shape]), singles(judge, guess.shape, checked=False)
    layouts = guess.detail or layout_view(judge.best(unchecked).weights)
    best = judge.better(guess, singles(judge, guess.shape, checked=bool(layouts)))
    while len(best.weights) < MAX_VIEWS:
        unused = [view for view in views if view not in best.weights]
        if not unused:
            break
        trials = [_joined(best.unchecked, view, 0.3) for view in unused]
        view = unused[trials.index(judge.best(trials))]
        wider = judge.better(best, [_joined(best, view, weight) for weight in (0.1, 0.3, 1.0)])
        if wider is best:
            break
        best = wider
    while (narrower := judge.better(best, without_one_view(best))) is not best:
        best = narrower
    return best


def choose_settings(judge: Judge, best: Candidate) -> Candidate:
    if judge.oscr(best.unchecked) > judge.oscr(best) + DETAIL_ALLOWANCE:
        best = best.unchecked
    best = judge.better(best, [replace(best, settings=each) for each in (Settings(), FOR_LAYOUTS)])
    shrunk = [replace(best.settings, shrinkage=shrinkage) for shrinkage in SHRINKAGES]
    return judge.better(best, [replace(best, settings=each) for each in shrunk], proof=0.5)


def singles(judge: Judge, shape: Shape, checked: bool) -> list[Candidate]:
    # Colour alone would accept anything of the right colour, which no example can show.
    alone = [Candidate.usual(shape, {view: 1.0}) for view in judge.pooled[shape] if view != COLOUR]
    return alone if checked else [candidate.unchecked for candidate in alone]


def without_one_view(candidate: Candidate) -> list[Candidate]:
    narrower = (
        {view: weight for view, weight in candidate.weights.items() if view != dropped}
        for dropped in candidate.weights
        if dropped != candidate.detail
    )
    return [replace(candidate, weights=weights) for weights in narrower if set(weights) - {COLOUR}]


def _joined(candidate: Candidate, view: View, weight: float) -> Candidate:
    return replace(candidate, weights=candidate.weights | {view: weight})
