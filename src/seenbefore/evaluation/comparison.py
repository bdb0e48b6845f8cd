"""Two ways of answering, side by side on the same queries."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from seenbefore.evaluation.outcomes import Outcomes
from seenbefore.scoring import roc

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class McNemar:
    """The exact test: if neither is better, their disagreements split like coin tosses."""

    only_ours: int  # queries that only the evaluated gallery got right
    only_theirs: int
    p: float

    @classmethod
    def of(cls, ours: np.ndarray, theirs: np.ndarray) -> "McNemar":
        won, lost = int((ours & ~theirs).sum()), int((~ours & theirs).sum())
        return cls(won, lost, float(binomtest(won, won + lost).pvalue) if won + lost else 1.0)

    def __str__(self) -> str:
        verdict = "better" if self.only_theirs > self.only_ours else "worse"
        return f"{verdict if self.p < SIGNIFICANCE else 'no clear difference'} (p = {self.p:.2g})"


@dataclass(frozen=True)
class Contender:
    name: str
    accuracy: float | None
    auroc: float | None
    oscr: float | None
    balanced_accuracy: float | None
    naming: McNemar | None  # on the nearest class, for queries that both know
    answers: McNemar | None  # on the final answer, for all queries


def contender(name: str, theirs: Outcomes, ours: Outcomes | None = None) -> Contender:
    """Both must hold the same queries in the same order."""
    known = theirs.known
    named = theirs.named[known]
    auroc = oscr = balanced = None
    if known.any() and not known.all():
        scores, unknown = theirs.score[known], theirs.score[~known]
        auroc, oscr = float(roc.wins(scores, unknown).mean()), roc.oscr(scores, named, unknown)
        balanced = roc.balance(scores, unknown, theirs.threshold)
    naming = answers = None
    if ours:
        both = known & ours.known
        naming = McNemar.of(ours.named[both], theirs.named[both])
        answers = McNemar.of(ours.right, theirs.right)
    accuracy = float(named.mean()) if known.any() else None
    return Contender(name, accuracy, auroc, oscr, balanced, naming, answers)
