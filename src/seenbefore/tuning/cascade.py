"""A cheap first stage that settles the queries whose answer is clear, and may have its own in turn.

It sees the gallery's views without the strong encoder or, where there is none, at a smaller shape.
Either way its embedding is the start of a whole one, so it is compared with the stored examples.
Its scores are mapped to the threshold's scale, and it settles a query as

    unknown if score < threshold - below
    known   if score > threshold + above, and its margin over the next class > above / 2

Both distances are multiples of the error in its scores: those that settle the most held-out
examples at next to no loss. A query that looks at all worn goes on.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import FeatureSpec
from seenbefore.encoders.registry import STRONG, TEXT_TOWER
from seenbefore.encoders.spec import COLOUR, Shape
from seenbefore.scoring.examples import NEGATIVE, Examples, rows_in_turns
from seenbefore.scoring.model import Model
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.wear import ScoreMap, WearProbe, WornCopies
from seenbefore.scoring.whitening import Whitening, origin_of
from seenbefore.tuning import shapes
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.validation import Trials, Validation, cross_validate

# The numbers of the copies that a first stage embeds at a shape of its own: an example as it is,
# and worn. Stored ones depend on the scale, so a change needs a new gallery format.
UNWORN, WORN = -1, -2
SCALE = 0.625
MOST_REDUCED, MOST_REDUCED_NEGATIVES, MOST_WORN = 240, 60, 60


@dataclass(frozen=True)
class FirstStage:
    shape: Shape
    views: int  # it has so many of the gallery's first views

    @classmethod
    def of(cls, config: TunedConfig, encoders: EncoderSet) -> "FirstStage | None":
        """None for designs, whose unknowns differ in a detail that no example shows, and where
        the strong encoder carries the gallery."""
        shape, views = config.features.shape, list(config.features.gains)
        small = [view for view in views if view.encoder != STRONG.name]
        used = [encoders[view.encoder] for view in small if view != COLOUR]
        if config.layouts or config.features.patch_view or not used:
            return None
        if small != views:
            carries = sum(config.shares[view] for view in small) >= priors.FIRST_STAGE_SHARE
            return cls(shape, len(small)) if carries and small == views[: len(small)] else None
        if config.features.bases or any(encoder.fixed_shape for encoder in used):
            return None
        return cls(shapes.scaled(shape, SCALE, encoders.main.patch_size), len(views))

    def features(self, whole: FeatureSpec) -> FeatureSpec:
        return replace(whole, shape=self.shape, gains=dict(list(whole.gains.items())[: self.views]))


class Exits(NamedTuple):
    below: float
    above: float

    def taken(self, leads: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """`leads` are scores less the threshold."""
        return (leads < -self.below) | ((leads > self.above) & (margins > self.above / 2))


@dataclass(frozen=True)
class Cascade:
    stage: FirstStage
    whitening: Whitening
    length: float
    scale: ScoreMap
    probe: WearProbe
    exits: Exits
    going_on: float  # the share of all queries that is expected to
    earlier: "Cascade | None" = None


class Outlook(NamedTuple):
    """What the whole gallery expects."""

    validation: Validation
    threshold: float
    unknown_share: float  # of queries
    worn_share: float


@dataclass(frozen=True)
class CascadeFitter:
    config: TunedConfig
    encoders: EncoderSet
    copies: Callable[[FeatureSpec, list[tuple[int, int]]], WornCopies]  # of those rows and numbers
    loss: float = priors.CASCADE_LOSS

    def fit(
        self,
        examples: Examples,
        folds: np.ndarray,
        settings: Settings,
        worn: WornCopies,
        outlook: Outlook,
    ) -> Cascade | None:
        """None unless it can be measured, and saves enough."""
        stage, whole = FirstStage.of(self.config, self.encoders), self.config.features
        if not (stage and _enough(outlook.validation)):
            return None
        features, reduced, width = stage.features(whole), None, examples.vectors.shape[1]
        if stage.shape == whole.shape:
            width -= TEXT_TOWER.width * (len(whole.gains) - stage.views)
        else:
            reduced, worn = (self.copies(features, each) for each in _wanted(examples.labels))
        own = Examples(examples.labels, examples.vectors[:, :width])
        settings = replace(settings, names=None)
        early, exact = _paired(cross_validate(own, folds, settings, reduced), outlook.validation)
        if not _enough(early):
            return None
        seen = replace(own, vectors=own.vectors.copy())  # as the first stage would see them
        if reduced:
            seen.vectors[reduced.rows] = reduced.embedded.vectors
        probe = WearProbe.fit(seen, worn, priors.WORN_FROM["first stage"], 0, width)
        scale = _scale(early, exact)
        early = _each(lambda trials: replace(trials, scores=scale(trials.scores)), early)
        found = _best_exits(early, outlook._replace(validation=exact), probe(seen), self.loss)
        if not found or self._work(features, found.going_on) > priors.CASCADE_WORK:
            return None
        earlier = None
        if not reduced:
            config, loss = replace(self.config, features=features), priors.EARLIER_STAGE_LOSS
            earlier = replace(self, config=config, loss=loss).fit(
                own, folds, settings, worn, outlook._replace(validation=found.validation)
            )
        model = Model.fit(own, settings, origin_of(own), reduced.embedded if reduced else None)
        return Cascade(
            stage, model.whitening, model.length, scale, probe, found.exits, found.going_on, earlier
        )

    def _work(self, early: FeatureSpec, going_on: float) -> float:
        """For a query, over that of one pass. At the same shape, nothing is worked out twice."""
        whole = self.config.features
        first, second = (self.encoders.cost(each.gains, each.shape) for each in (early, whole))
        return (first + going_on * (second - first * (early.shape == whole.shape))) / second


class _Tried(NamedTuple):
    exits: Exits
    going_on: float
    validation: Validation  # with each trial from the stage that would answer it


def _best_exits(
    early: Validation, outlook: Outlook, worn: np.ndarray, loss: float
) -> _Tried | None:
    """`worn` says which examples look it."""
    exact, threshold, unknown_share, worn_share = outlook

    def tried(exits: Exits) -> _Tried:
        def settled(trials: Trials) -> np.ndarray:
            return exits.taken(trials.scores - threshold, trials.margins) & ~worn[trials.rows]

        def mixed(first: Trials, second: Trials) -> Trials:
            return Trials.joined([first[settled(first)], second[~settled(first)]])

        known, unknown = (float(settled(trials).mean()) for trials in (early.known, early.hidden))
        share = (1 - worn_share) * (known + unknown_share * (unknown - known))
        return _Tried(exits, 1 - share, _each(mixed, early, exact))

    def quality(trials: Validation) -> np.ndarray:
        named = trials.known.right & (trials.known.scores >= threshold)
        rejected = np.r_[trials.hidden.scores, trials.negatives.scores] < threshold
        return np.array([trials.oscr(), np.r_[named, rejected].mean()])

    errors = Trials.joined(vars(early).values()).scores - Trials.joined(vars(exact).values()).scores
    error = float(np.sqrt(np.mean(errors**2))) * (1 + priors.CASCADE_DOUBT / len(errors))
    least = quality(exact) - loss
    rivals = [
        tried(Exits(below * error, above * error))
        for below, above in product(priors.EXITS_BELOW, priors.EXITS_ABOVE)
    ]
    rivals.sort(key=lambda each: each.going_on)
    return next((each for each in rivals if (quality(each.validation) >= least).all()), None)


def _wanted(labels: np.ndarray) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """The rows and numbers of the unworn copies and of the worn ones, spread over the classes."""
    own, negatives = rows_in_turns(labels).tolist(), np.flatnonzero(labels == NEGATIVE).tolist()
    unworn = sorted(own[:MOST_REDUCED] + negatives[:MOST_REDUCED_NEGATIVES])
    return [(row, UNWORN) for row in unworn], [(row, WORN) for row in sorted(own[:MOST_WORN])]


def _enough(tried: Validation) -> bool:
    return min(len(tried.known), len(tried.hidden)) >= priors.ENOUGH_FOR_A_CASCADE


def _each(work: Callable[..., Trials], *validations: Validation) -> Validation:
    return Validation(*map(work, *(vars(each).values() for each in validations)))


def _paired(first: Validation, second: Validation) -> tuple[Validation, Validation]:
    """The trials of the examples that both have, in one order."""

    def shared(own: Trials, other: Trials) -> Trials:
        return own[np.intersect1d(own.rows, other.rows, return_indices=True)[1]]

    return _each(shared, first, second), _each(shared, second, first)


def _scale(early: Validation, exact: Validation) -> ScoreMap:
    """Gives known queries the same median in both, and unknown ones too."""
    own, common = (float(np.median(each.known.scores)) for each in (early, exact))
    lead = max(own - float(np.median(early.hidden.scores)), 1e-6)
    return ScoreMap(own, common, max(common - float(np.median(exact.hidden.scores)), 1e-6) / lead)
