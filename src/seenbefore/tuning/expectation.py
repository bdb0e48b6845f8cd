"""What known and unknown queries of one kind are expected to score, and where they part."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.scoring.model import Scores
from seenbefore.scoring.wear import ScoreMap
from seenbefore.tuning.distribution import BELL, QUANTILES, ScoreDistribution
from seenbefore.tuning.validation import Trials, Validation

KnownFrom = Literal["examples", "copies", "field", "descriptions"]


class Assumptions(NamedTuple):
    """What a few examples cannot tell. Scores are in leads: 0 is the median unknown, and 1 the
    mean held-out example or, failing those, the mean copy."""

    look_alikes: float  # the share of unknowns that are closer than other classes are
    scatter: float  # the standard deviation of known images
    copy_credit: float  # the mean of known images, where copies are at 1
    least_accepted: float
    trusted_negatives: int
    credit: float = 1  # what real queries keep of the lead that all this gives them

    @classmethod
    def about(cls, classes: int, layouts: bool) -> "Assumptions":
        """Designs come in families, and a crop changes them more than it changes a photo."""
        kind = "design" if layouts else "photo"
        usual, among_few = priors.LOOK_ALIKES[kind]
        scatter, credit = priors.SCATTER[kind], float(np.interp(classes, *priors.COPY_CREDIT[kind]))
        if layouts and classes == 1:
            scatter, credit = priors.LONE_DESIGN
        limits = priors.LEAST_KNOWN_ACCEPTED, priors.TRUSTED_NEGATIVES
        return cls(usual + among_few / classes, scatter, credit, *limits)

    def as_in_the_thesis(self) -> "Assumptions":
        """Plain balanced accuracy, against the user's negatives if there are any."""
        least = priors.LEAST_ACCEPTED_IN_THESIS
        return self._replace(look_alikes=0, least_accepted=least, trusted_negatives=1)

    def when_worn(self, layouts: bool) -> "Assumptions":
        """A real camera wears pictures in ways that the whitening has not learnt. It also
        hides what sets a look-alike apart, so a threshold for those would refuse nearly all."""
        credit = priors.WORN_CREDIT["design" if layouts else "photo"]
        return self._replace(
            look_alikes=0,
            credit=credit,
            least_accepted=priors.LEAST_WORN_ACCEPTED,
        )


@dataclass(frozen=True)
class Expectation:
    known: ScoreDistribution
    imagined: ScoreDistribution  # unknowns: hidden classes, decoys or, failing those, empty frames
    negatives: np.ndarray  # the held-out scores of the user's own unknowns
    empty_frames: np.ndarray
    assumed: Assumptions
    known_from: KnownFrom
    known_trials: int
    hidden_trials: int

    @classmethod
    def of(
        cls,
        validation: Validation,
        empty_frames: np.ndarray,
        copies: Scores | None,
        assumed: Assumptions,
    ) -> "Expectation":
        """`empty_frames` and `copies` are the full gallery's scores for images of nothing and for
        copies of examples; give `copies` only if `needs_copies`."""
        hidden = validation.hidden
        imagined = unnamed = ScoreDistribution.of(empty_frames)
        if len(hidden):
            imagined = ScoreDistribution.of(hidden.scores, hidden.weights)
            unnamed = ScoreDistribution.of(hidden.unnamed, hidden.weights)
        return cls(
            _held_out(validation.known, imagined.median, assumed)
            if copies is None
            else _from_copies(copies, unnamed.median, assumed),
            imagined,
            validation.negatives.scores,
            empty_frames,
            assumed,
            "examples" if copies is None else "copies",
            len(validation.known if copies is None else copies.score),
            len(hidden),
        )

    @classmethod
    def of_descriptions(cls, bar: float, gain: float) -> "Expectation":
        """With no example, there are only the figures of other galleries to go by."""
        gap, bell = gain * priors.DESCRIBED_GAP, gain * priors.DESCRIBED_SCATTER * BELL
        known, unknown = (ScoreDistribution.of(bar + side * gap + bell) for side in (1, -1))
        assumed, trials = (
            Assumptions.about(1, False)._replace(look_alikes=0),
            priors.WORTH_OF_COPIES,
        )
        frames = unknown.scores[:1]
        return cls(known, unknown, np.zeros(0), frames, assumed, "descriptions", trials, trials)

    @property
    def lead(self) -> float:
        """Of the median known query over the median unknown one."""
        return max(self.known.median - self.imagined.median, 1e-6)

    def rescaled(self, scale: ScoreMap) -> "Expectation":
        return replace(
            self,
            known=ScoreDistribution.of(scale(self.known.quantile(QUANTILES))),
            imagined=ScoreDistribution.of(scale(self.imagined.quantile(QUANTILES))),
            negatives=scale(self.negatives),
            empty_frames=scale(self.empty_frames),
        )

    def look_alikes_rejected(self, thresholds: np.ndarray) -> np.ndarray:
        """A look-alike scores anywhere between a hidden class and a known image."""
        far, near = self.imagined.quantile(QUANTILES)[:, None], self.known.quantile(QUANTILES)
        gaps = np.maximum(near - far, 1e-6)
        return ((thresholds[:, None, None] - far) / gaps).clip(0, 1).mean(axis=(1, 2))

    def rejected(self, thresholds: np.ndarray) -> np.ndarray:
        """The share of real unknowns. They come closer than a gallery's classes come to each
        other, so some are taken to be look-alikes; the user's own count as they grow many."""
        share, real = self.assumed.look_alikes, self.negatives
        rejected = (1 - share) * self.imagined.below(thresholds)
        rejected += share * self.look_alikes_rejected(thresholds)
        if len(real):
            trust = len(real) / (len(real) + self.assumed.trusted_negatives)
            rejected += trust * (ScoreDistribution.of(real).below(thresholds) - rejected)
        return rejected

    def balanced_threshold(self) -> float:
        """With the best mean of known accepted and unknown rejected, and above empty frames."""
        known, frames = self.known, self.empty_frames
        highest = known.quantile(1 - self.assumed.least_accepted)
        thresholds = np.linspace(known.quantile(0.001), highest, 256)
        gains = self.rejected(thresholds) - known.below(thresholds)
        best = thresholds[gains >= gains.max() - priors.FLAT_TOP].mean()
        # Empty frames that score as high as examples do are one of the user's classes.
        stray = frames[frames < known.quantile(1 - priors.LEAST_KNOWN_ACCEPTED)]
        return float(max(best, stray.max(initial=-np.inf) + known.bandwidth))


def needs_copies(validation: Validation, examples: int) -> bool:
    """Whether too few examples could be held out to speak for the rest."""
    return len(validation.known) < min(priors.ENOUGH_KNOWN, examples / 2)


def _from_copies(copies: Scores, floor: float, assumed: Assumptions) -> ScoreDistribution:
    """A copy is much nearer to its example than a new image will be, but no nearer to its name.
    So only the rest of its lead is marked down; `floor` too is without names."""
    lead, by_name = copies.unnamed.mean() - floor, copies.score - copies.unnamed
    mean = floor + lead * assumed.credit * assumed.copy_credit + by_name.mean()
    return ScoreDistribution.of(mean + np.hypot(lead * assumed.scatter, by_name.std()) * BELL)


def _held_out(tried: Trials, floor: float, assumed: Assumptions) -> ScoreDistribution:
    """Their scores, mixed with an assumed normal distribution while they are few."""
    bell = assumed.scatter * BELL
    mean = tried.weights @ tried.scores
    doubt = priors.TRUSTED_KNOWN**2 / (priors.TRUSTED_KNOWN**2 + len(tried) ** 2)
    weights = np.r_[(1 - doubt) * tried.weights, np.full(len(bell), doubt / len(bell))]
    scores = np.r_[tried.scores, mean + (mean - floor) * bell]
    return ScoreDistribution.of(floor + assumed.credit * (scores - floor), weights)
