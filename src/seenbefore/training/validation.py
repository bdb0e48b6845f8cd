"""Measure an encoder on the examples and classes that its training held out."""

from dataclasses import dataclass

import numpy as np

from seenbefore import priors
from seenbefore.scoring import roc
from seenbefore.scoring.examples import Examples, places
from seenbefore.scoring.model import Model
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.whitening import origin_of
from seenbefore.training.dataset import Split
from seenbefore.tuning.validation import Trials, Validation

MOST_QUERIES = 1000  # of each kind, in each half
RESAMPLES = 1000


@dataclass(frozen=True)
class HeldOutScores(Validation):
    @classmethod
    def of(cls, examples: Examples, split: Split, settings: Settings) -> "HeldOutScores":
        """Each half of the held-out classes is unknown in turn, while the other half is added."""
        labels, kinds = examples.labels, []
        for half in (split.held_out[::2], split.held_out[1::2]):
            hidden = np.isin(labels, half)
            shown = examples[~hidden & ~split.asked]
            model = Model.fit(shown, settings, origin_of(shown))
            for rows in map(np.flatnonzero, (split.asked & ~hidden, hidden)):
                rows = rows[np.argsort(places(labels[rows]), kind="stable")[:MOST_QUERIES]]
                kinds.append(_answers(model, examples, rows))
        return cls(Trials.joined(kinds[::2]), Trials.joined(kinds[1::2]), Trials.none())

    def clearly_beats(self, other: "HeldOutScores") -> bool:
        """On the same queries, and still so when their classes are drawn anew."""
        gain, error = self.oscr() - other.oscr(), 1 - other.oscr()
        if gain < max(priors.LEAST_GAIN, priors.LEAST_GAIN_SHARE * error):
            return False
        random = np.random.default_rng(0)
        draws = zip(_resampled(self.known, random), _resampled(self.hidden, random), strict=True)

        def redrawn(scores: HeldOutScores, weights: tuple[np.ndarray, np.ndarray]) -> float:
            return roc.oscr(scores.known.scores, scores.known.right, scores.hidden.scores, weights)

        worse = [redrawn(self, weights) < redrawn(other, weights) for weights in draws]
        return bool(np.mean(worse) <= priors.MOST_DOUBT)


def _answers(model: Model, examples: Examples, rows: np.ndarray) -> Trials:
    if not len(rows):
        return Trials.none()
    return Trials.of(rows, examples.labels[rows], model.score(examples[rows]))


def _resampled(trials: Trials, random: np.random.Generator) -> np.ndarray:
    """(RESAMPLES, queries): their weights in a Bayesian bootstrap of their classes."""
    classes, numbers = np.unique(trials.labels, return_inverse=True)
    return random.exponential(size=(RESAMPLES, len(classes)))[:, numbers] * trials.weights
