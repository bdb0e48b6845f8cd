"""What the meaning of a class's name adds to its score.

    evidence(class) = weight * trust / k^0.6 * (cos(query, its name) - usual)
    usual = level + k / (k + 1) * (the mean cosine of its k examples - level)

The level is that mean over all classes. So a query gains nothing for being as like the name as the
examples are, and loses for being less so.

Trust is the chance that a name is its class's. A right name tends to rank first among the names
for its class, and its class first for it: the likelihood of a rank r falls as 1 / r^2, where a
wrong name takes any rank alike. The share of right names is the one that explains the ranks best.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from seenbefore import priors
from seenbefore.scoring.examples import Examples

RIVALS = 1000  # that a name or a class is ranked among
SHARES = np.arange(10)[:, None] / 10  # of right names; never all, so that one may be wrong


def text_cosines(vectors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """(vectors, texts). The view that texts can be compared with ends an embedding, and `axes`
    are the texts' vectors over that view's gain."""
    return vectors[:, -axes.shape[1] :] @ axes.T


@dataclass(frozen=True)
class NameEvidence:
    labels: np.ndarray  # (c,) sorted: the classes whose names count
    axes: np.ndarray  # (c, width), as in `text_cosines`
    trust: np.ndarray  # (c,)
    own: np.ndarray  # (c,) the mean cosine of each one's examples to its name
    level: float
    chosen: np.ndarray  # (c,) which of the phrases that were offered it is

    @classmethod
    def fit(cls, means: Examples, offered: Mapping[int, np.ndarray]) -> "NameEvidence | None":
        """`means` has a row for each class, and some classes are `offered` the axes of a few
        phrases. None if the names agree with the examples no better than chance would have it."""
        named = means[np.isin(means.labels, list(offered))]
        if not len(named):
            return None
        options = [offered[label] for label in named.labels.tolist()]
        fits = [text_cosines(named.vectors[[row]], each)[0] for row, each in enumerate(options)]
        chosen, own = np.array([f.argmax() for f in fits]), np.array([f.max() for f in fits])
        axes = np.stack([each[place] for each, place in zip(options, chosen, strict=True)])
        trust = _trust(named.vectors, axes, own)
        if not (kept := trust >= priors.LEAST_NAME_TRUST).any():
            return None
        # Among few classes, even the last rank says little against a name.
        kept &= own >= np.median(own[kept]) - priors.NAME_SHORTFALL
        level = float(np.average(own[kept], weights=trust[kept]))
        return cls(named.labels[kept], axes[kept], trust[kept], own[kept], level, chosen[kept])

    def refitted(self, examples: Examples) -> "NameEvidence":
        """As if the classes had only these examples."""
        read = Examples(examples.labels, examples.vectors[:, -self.axes.shape[1] :])
        own, means = self.own.copy(), read[np.isin(read.labels, self.labels)].class_means()
        rows = np.searchsorted(self.labels, means.labels)
        own[rows] = (means.vectors * self.axes[rows]).sum(axis=1)
        return replace(self, own=own)

    def __call__(
        self, vectors: np.ndarray, labels: np.ndarray, sizes: np.ndarray, worn: bool
    ) -> np.ndarray:
        """(queries, classes), before the weight, for the classes of those labels and sizes."""
        evidence, named = np.zeros((len(vectors), len(labels))), np.isin(labels, self.labels)
        rows, k = np.searchsorted(self.labels, labels[named]), sizes[named]
        usual = self.level + k / (k + 1) * (self.own[rows] - self.level)
        # A picture that is too worn to be read is unlike every name, and must not choose by noise.
        least = -priors.WORN_NAME_LOSS if worn else -np.inf
        leads = (text_cosines(vectors, self.axes[rows]) - usual).clip(least, priors.MOST_NAME_GAIN)
        evidence[:, named] = self.trust[rows] / k**priors.NAME_FADING * leads
        return evidence


def _trust(means: np.ndarray, axes: np.ndarray, own: np.ndarray) -> np.ndarray:
    step, beaten = -(-len(own) // RIVALS), own[:, None] + 1e-6
    by_names = 1 + (text_cosines(means, axes[::step]) > beaten).sum(axis=1)
    by_classes = 1 + (beaten < text_cosines(means[::step], axes).T).sum(axis=1)
    places = np.arange(1.0, len(own[::step]) + 1)
    ratios = len(places) / (by_names * by_classes) / (places**-2).sum()
    likelihoods = np.log(1 - SHARES + SHARES * ratios).sum(axis=1)
    share = SHARES[likelihoods.argmax()] * (likelihoods.max() > priors.NAMES_AGREE)
    return share * ratios / (1 - share + share * ratios)
