"""What unlabelled images from the place of use say about known and unknown queries there.

A decoy is such an image scored again without the class that it matched best: much as an unknown
scores there. The images' own scores are then a mixture,

    share * (the decoys' scores) + (1 - share) * (known scores, at credit times their usual lead)

and each pair of a share and a credit counts by how well it explains them.
"""

from dataclasses import dataclass, replace

import numpy as np

from seenbefore import priors
from seenbefore.tuning.distribution import QUANTILES, ScoreDistribution
from seenbefore.tuning.expectation import Expectation

SHARES = (np.arange(20) + 0.5) / 20
CREDITS = np.linspace(0.3, 1.8, 26)
BINS = 10
STRAY = 0.002  # of scores in any bin, so that one odd image rules nothing out
# Two fixed shuffles of the quantiles, which pair each decoy with a known score and a place between.
_PARTNERS, _PLACES = (np.arange(len(QUANTILES)) * step % len(QUANTILES) for step in (27, 39))


@dataclass(frozen=True)
class Field:
    """Scores are quantiles, in leads over the gallery's usual unknown. So they keep their meaning
    as classes come and go, and tell nothing of any one image."""

    images: int
    worn: float  # the share of them
    scores: list[float]
    decoys: list[float]

    @classmethod
    def of(
        cls, scores: np.ndarray, decoys: np.ndarray, worn: float, anchors: tuple[float, float]
    ) -> "Field":
        floor, lead = anchors
        own, theirs = (((np.quantile(s, QUANTILES) - floor) / lead) for s in (scores, decoys))
        return cls(len(scores), worn, own.tolist(), theirs.tolist())

    def expectation(self, clean: Expectation, worn: Expectation) -> tuple[Expectation, float]:
        """Of queries at that place, and the share of unknowns among them."""
        scores, decoys = (
            clean.imagined.median + clean.lead * np.array(s) for s in (self.scores, self.decoys)
        )
        leads = [each.known.quantile(QUANTILES) - each.imagined.median for each in (clean, worn)]
        known, unknown = _candidates(decoys, (1 - self.worn) * leads[0] + self.worn * leads[1])
        weights = _posterior(scores, self.images, known, unknown)
        share = float(weights.sum(axis=0) @ SHARES)
        expected = replace(
            clean,
            known=_mixed(known[:, 0], weights.sum(axis=1)),
            imagined=_mixed(unknown, weights),
            assumed=clean.assumed._replace(
                look_alikes=0, least_accepted=priors.LEAST_WORN_ACCEPTED
            ),
            known_from="field",
            known_trials=max(1, round(self.images * (1 - share))),
            hidden_trials=self.images,
        )
        return expected, share


def _candidates(decoys: np.ndarray, leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Known scores (credits, 1, quantiles) and unknown ones (credits, shares, quantiles)."""
    lead, scatter = leads.mean(), max(leads.std(), 1e-9)
    # Examples that were taken together understate how widely known images score elsewhere.
    widening = max(1, priors.FIELD_SCATTER * lead / scatter)
    known = np.median(decoys) + CREDITS[:, None, None] * lead + widening * (leads - lead)
    known = np.maximum(known, decoys[_PARTNERS])  # some other class then gives the score
    # The decoy of an image that is unknown already has lost its best match for nothing.
    unknown = decoys + priors.DECOY_SHORTFALL * decoys.std() * SHARES[:, None]
    alike = np.diff(np.floor(np.arange(len(decoys) + 1) * priors.FIELD_LOOK_ALIKES)) > 0
    return known, unknown + alike * QUANTILES[_PLACES] * (known[..., _PARTNERS] - unknown).clip(0)


def _posterior(
    scores: np.ndarray, images: int, known: np.ndarray, unknown: np.ndarray
) -> np.ndarray:
    """(credits, shares), from the chance that each gives to each tenth of the scores."""
    edges = np.quantile(scores, np.arange(1, BINS) / BINS)
    softness = max(float(scores.std()), 1e-4) / 6

    def below(samples: np.ndarray) -> np.ndarray:
        return (1 + np.tanh((edges[:, None] - samples[..., None, :]) / softness)).mean(axis=-1) / 2

    mixture = SHARES[:, None] * below(unknown) + (1 - SHARES[:, None]) * below(known)
    chances = np.diff(mixture, prepend=0, append=1) + STRAY
    evidence = images / (1 + images / priors.FIELD_EVIDENCE) * np.log(chances).mean(axis=-1)
    credit, doubt = priors.FIELD_CREDIT
    evidence -= ((CREDITS[:, None] - credit) / doubt) ** 2 / 2
    weights = np.exp(evidence - evidence.max())
    return weights / weights.sum()


def _mixed(samples: np.ndarray, weights: np.ndarray) -> ScoreDistribution:
    """`samples` has one more axis than `weights`."""
    order = np.argsort(samples, axis=None)
    shares = weights.repeat(samples.shape[-1])[order].cumsum() / samples.shape[-1]
    return ScoreDistribution.of(np.interp(QUANTILES, shares, samples.ravel()[order]))
