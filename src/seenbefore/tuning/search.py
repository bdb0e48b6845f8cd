"""Choose views and settings by cross-validation, leaving the first guess only on evidence."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from seenbefore import priors
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.registry import STRONG, TEXT_VIEW
from seenbefore.encoders.spec import COLOUR, Shape, View
from seenbefore.parallel import one_blas_thread, ordered_map
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.name_evidence import NameEvidence, text_cosines
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.wear import WornCopies
from seenbefore.tuning.first_guess import Weights
from seenbefore.tuning.validation import cross_validate

FOR_LAYOUTS = Settings("prototype", shrinkage=priors.SHRINKAGE_OF_DESIGNS)
# Gives some rows, and their worn copies in at least those views; it is asked only when they count.
Wearer = Callable[[Collection[View]], tuple[np.ndarray, dict[View, Examples]]]


@dataclass(frozen=True)
class Configuration:
    shape: Shape
    weights: Weights
    settings: Settings
    patch_view: View | None = None

    @classmethod
    def usual(cls, shape: Shape, weights: Weights) -> "Configuration":
        """With the scorer that most often suits such views; layouts get patch matching."""
        layout = layout_view(weights)
        return cls(shape, weights, FOR_LAYOUTS if layout else Settings(), layout)

    @property
    def unchecked(self) -> "Configuration":
        """Without patch matching, which is slow to cross-validate."""
        return replace(self, patch_view=None)


def layout_view(weights: Weights) -> View | None:
    """The heaviest grid, if grids carry half the weight: then the images are roughly aligned."""
    grids = {view: weight for view, weight in weights.items() if view.pooling == "grid"}
    carried = 2 * sum(grids.values()) >= sum(weights.values())
    return max(grids, key=lambda view: grids[view]) if carried else None


def gains(weights: Weights, pooled: Mapping[View, Examples]) -> dict[View, float]:
    """What to multiply each view by, so that it holds its weight's share of the variance.
    The strong encoder's come last, so that a first stage can do without them, and the one that
    texts are compared with last of all, where `text_cosines` looks for it."""
    total = sum(weights.values())
    return {
        view: (
            weight / total / max(float(pooled[view].vectors.var(0).sum()), priors.LEAST_VARIANCE)
        )
        ** 0.5
        for view, weight in sorted(
            weights.items(), key=lambda item: (item[0].encoder == STRONG.name, item[0] == TEXT_VIEW)
        )
    }


class CrossValidator:
    """Cross-validates candidates on one sample of examples."""

    def __init__(
        self,
        encoders: EncoderSet,
        folds: np.ndarray,
        tick: Callable[[], None],
        worn: Wearer | None = None,
    ) -> None:
        self.pooled: dict[Shape, dict[View, Examples]] = {}
        self._worn = worn
        self.names: NameEvidence | None = None  # for the text view, at a gain of 1
        self.cost_exponent = priors.COST_EXPONENT
        self._worn_errors: dict[str, float] = {}
        self._encoders = encoders
        self._folds = folds
        self._tick = tick
        self._grams: dict[tuple[Shape, View], np.ndarray] = {}
        self._results: dict[str, tuple[float, float]] = {}
        # The gain in log error that a change must bring; small samples are easily fooled.
        self.margin = priors.SEARCH_MARGIN + priors.SEARCH_DOUBT / max(1, int((folds >= 0).sum()))

    def for_part(self, rows: np.ndarray) -> "CrossValidator":
        """With no views yet, and no worn copies."""
        part = CrossValidator(self._encoders, self._folds[rows], self._tick)
        part.names, part.cost_exponent = self.names, self.cost_exponent
        return part

    def oscr(self, candidate: Configuration) -> float:
        return self._result(candidate)[0]

    def cost(self, candidate: Configuration) -> float:
        return self._encoders.cost(candidate.weights, candidate.shape)

    def loss(self, candidate: Configuration) -> float:
        return self._loss(candidate, self.soft_error(candidate))

    def could_win(self, holder: Configuration, rival: Configuration) -> bool:
        """Whether a `rival` with the same views would be `better` if it made no error at all."""
        return self.loss(holder) - self._loss(rival, 0) > self.margin

    def _loss(self, candidate: Configuration, error: float) -> float:
        work = self.cost_exponent * np.log(self.cost(candidate))
        return float(np.log(error + priors.ERROR_FLOOR) + work)

    def soft_error(self, candidate: Configuration) -> float:
        return 1 - self._result(candidate)[1]

    def better(
        self, holder: Configuration, rivals: Iterable[Configuration], proof: float = 1
    ) -> Configuration:
        """The best rival if it wins by `proof` margins, otherwise the holder. Worn copies count
        too, but only for a rival that does better on the examples themselves."""
        self._try([holder, *(rivals := list(rivals))])
        ahead = sorted((r for r in rivals if self.loss(r) < self.loss(holder)), key=self.loss)

        def gain(rival: Configuration) -> float:
            worn = 0.0
            if rival.weights != holder.weights:
                worn = self._worn_loss(holder) - self._worn_loss(rival)
            return self.loss(holder) - self.loss(rival) + priors.WORN_WEIGHT * worn

        best = max(ahead[: priors.WORN_RIVALS], key=gain, default=holder)
        return best if gain(best) > proof * self.margin else holder

    def best(self, candidates: Collection[Configuration]) -> Configuration:
        self._try(candidates)
        return min(candidates, key=self.loss)

    def _worn_loss(self, candidate: Configuration) -> float:
        """Of its views alone, at the shape that the worn copies have."""
        if self._worn and (key := repr(candidate.weights)) not in self._worn_errors:
            (rows, worn), pooled = self._worn(candidate.weights), self.pooled[candidate.shape]
            factors = gains(candidate.weights, pooled)
            clean, copies = (
                Examples(
                    next(iter(part.values())).labels,
                    np.hstack([gain * part[view].vectors for view, gain in factors.items()]),
                )
                for part in (pooled, worn)
            )
            settings = Configuration.usual(candidate.shape, candidate.weights).settings
            if self.names and TEXT_VIEW in factors:
                names = replace(self.names, axes=self.names.axes / factors[TEXT_VIEW])
                settings = replace(settings, names=names)
            validation = cross_validate(clean, self._folds, settings, WornCopies(rows, copies))
            oscr = validation.oscr(priors.OSCR_SOFTNESS) if len(validation.known) else 0
            self._worn_errors[key] = 1 - oscr
            self._tick()
        return float(np.log(self._worn_errors.get(repr(candidate.weights), 0) + priors.ERROR_FLOOR))

    def _result(self, candidate: Configuration) -> tuple[float, float]:
        if (key := repr(candidate)) not in self._results:
            self._try([candidate])
        return self._results[key]

    def _try(self, candidates: Collection[Configuration]) -> None:
        def result(candidate: Configuration) -> tuple[float, float]:
            examples, settings = self._examples(candidate), candidate.settings
            if self.names and TEXT_VIEW in candidate.weights:  # into the examples' coordinates
                vectors = self.pooled[candidate.shape][TEXT_VIEW].vectors
                cosines = text_cosines(vectors, self.names.axes).astype(np.float64)
                axes = np.linalg.solve(examples.vectors, cosines).T.astype(np.float32)
                settings = replace(settings, names=replace(self.names, axes=axes))
            validation = cross_validate(examples, self._folds, settings)
            return validation.oscr(), validation.oscr(priors.OSCR_SOFTNESS)

        new = {key: each for each in candidates if (key := repr(each)) not in self._results}
        with one_blas_thread():  # the matrices are too small to share out
            for key, found in zip(new, ordered_map(result, new.values()), strict=True):
                self._results[key] = found
                self._tick()

    def _examples(self, candidate: Configuration) -> Examples:
        """The features in n coordinates for n examples: the same dot products, far less work."""
        pooled = self.pooled[candidate.shape]
        labels = next(iter(pooled.values())).labels
        gram = 1e-7 * np.eye(len(labels))
        for view, gain in gains(candidate.weights, pooled).items():
            if (candidate.shape, view) not in self._grams:
                vectors = pooled[view].vectors.astype(np.float64)
                self._grams[candidate.shape, view] = vectors @ vectors.T
            gram += gain**2 * self._grams[candidate.shape, view]
        patches = pooled[candidate.patch_view].patches if candidate.patch_view else None
        return Examples(labels, np.linalg.cholesky(gram).astype(np.float32), patches)


def choose_views(validator: CrossValidator, guess: Configuration) -> Configuration:
    """Try each view alone, then add views greedily, then drop any that does harm."""
    views, unchecked = (
        list(validator.pooled[guess.shape]),
        singles(validator, guess.shape, checked=False),
    )
    layouts = guess.patch_view or layout_view(validator.best(unchecked).weights)
    best = validator.better(guess, singles(validator, guess.shape, checked=bool(layouts)))
    while len(best.weights) < priors.MOST_VIEWS:
        unused = [view for view in views if view not in best.weights]
        if not unused:
            break
        trials = [joined(best.unchecked, view, priors.JOINING_WEIGHTS[1]) for view in unused]
        view = unused[trials.index(validator.best(trials))]
        wider = validator.better(
            best, [joined(best, view, weight) for weight in priors.JOINING_WEIGHTS]
        )
        if wider is best:
            break
        best = wider
    while (narrower := validator.better(best, without_one_view(best))) is not best:
        best = narrower
    return best


def choose_settings(validator: CrossValidator, best: Configuration) -> Configuration:
    if validator.oscr(best.unchecked) > validator.oscr(best) + priors.MATCHING_ALLOWANCE:
        best = best.unchecked
    best = validator.better(
        best, [replace(best, settings=each) for each in (Settings(), FOR_LAYOUTS)]
    )
    shrunk = [replace(best.settings, shrinkage=shrinkage) for shrinkage in priors.SHRINKAGES]
    return validator.better(best, [replace(best, settings=each) for each in shrunk], proof=0.5)


def singles(validator: CrossValidator, shape: Shape, checked: bool) -> list[Configuration]:
    # Colour alone would accept anything of the right colour, which no example can show.
    alone = [
        Configuration.usual(shape, {view: 1.0})
        for view in validator.pooled[shape]
        if view != COLOUR
    ]
    return alone if checked else [candidate.unchecked for candidate in alone]


def without_one_view(candidate: Configuration) -> list[Configuration]:
    narrower = (
        {view: weight for view, weight in candidate.weights.items() if view != dropped}
        for dropped in candidate.weights
        if dropped != candidate.patch_view
    )
    return [replace(candidate, weights=weights) for weights in narrower if set(weights) - {COLOUR}]


def joined(candidate: Configuration, view: View, weight: float) -> Configuration:
    return replace(candidate, weights=candidate.weights | {view: weight})
