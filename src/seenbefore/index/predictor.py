"""From a query's embedding to its answer."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from seenbefore import priors
from seenbefore.encoders.embedder import Embedded, Gate
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.errors import NothingFound, SeenBeforeError, Stale, StorageError
from seenbefore.index.reader import Revision
from seenbefore.index.subset import Candidates
from seenbefore.inputs.items import Item
from seenbefore.parallel import one_blas_thread
from seenbefore.results import Prediction, RunnerUp
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.groups import likely_group
from seenbefore.scoring.model import NO_EXAMPLE, Scores


class Predictor:
    def __init__(self, revision: Revision) -> None:
        self.revision = revision
        self._has_groups = any(row.group for row in revision.classes.values())
        self._kept = WeakKeyDictionary[Embedded, tuple[Candidates, Examples, Scores]]()
        early = revision.first_stage()
        self.first = Predictor(early) if early else None

    def load(self, every_stage: bool = True) -> None:
        """Its networks: now, and not at the first image that needs them."""
        if every_stage or not self.first:
            self.revision.embedder.load()
        if self.first:
            self.first.load(every_stage)

    def embedded(
        self, items: Iterable[Item], cache: EmbeddingCache | None = None, whole: bool = False
    ) -> Iterator[Embedded]:
        """As far as each one's answer needs, or the `whole` way."""
        return self.revision.embedder.run(items, cache, gate=self._gate(stops=not whole))

    def _gate(self, stops: bool) -> Gate | None:
        if not (first := self.first):
            return None
        return Gate(first.revision.embedder, self._settles, stops, first._gate(stops))

    def _settles(self, embedded: Embedded) -> bool:
        assert self.first
        try:
            with one_blas_thread():
                _, query, scores = scored = self.first._scored(embedded)
                if settled := bool(self.revision.fit.settled(query, scores)[0]):
                    self.first._kept[embedded] = scored  # for its answer
                return settled
        except (Stale, StorageError):  # its answer will meet that too, where it can be dealt with
            return False

    def _scored(self, embedded: Embedded) -> tuple[Candidates, Examples, Scores]:
        if scored := self._kept.pop(embedded, None):
            return scored
        query = Examples.of_queries([embedded.embedding])
        candidates = self.revision.candidates(query)
        return candidates, query, candidates.model.score(query)

    def answer(self, embedded: Embedded, top: int) -> Prediction:
        """One query at a time: in a batch, rounding would depend on its neighbours."""
        if self.first and embedded.early:
            return self.first.answer(embedded.early, top)
        item = embedded.item
        if embedded.error:
            cause = None if isinstance(embedded.error, NothingFound) else str(embedded.error)
            return Prediction(**_place(item), error=cause)

        with one_blas_thread():
            candidates, query, scores = self._scored(embedded)
            answer = self.prediction(item, candidates, query, scores, top)
            if len(candidates.subset.classes) >= min(top, len(self.revision.classes)):
                return answer
            # Only for further runners-up: the answer must not depend on how many are asked for.
            wider = self.revision.candidates(query, top + 1)
            more = self.prediction(item, wider, query, wider.model.score(query), top + 1).runners_up
        others = [each for each in more if each.label != answer.nearest]
        return replace(answer, runners_up=tuple(others[: top - 1]))

    def probabilities(self, answer: Prediction) -> dict[str | None, float]:
        fit = self.revision.fit
        if answer.score is None or answer.revision != self.revision.number or not fit.curves:
            raise SeenBeforeError("this needs an answer with a probability, from this revision")
        scores = answer.scores
        curve, share = fit.curves[answer.worn], fit.calibration.unknown_share
        chances = curve.distribution(np.array(list(scores.values())), share)
        return dict(zip([*scores, None], chances.tolist(), strict=True))

    def prediction(
        self, item: Item, candidates: Candidates, query: Examples, scores: Scores, top: int
    ) -> Prediction:
        (subset, model), fit = candidates, self.revision.fit
        calibration = fit.calibration
        score, nearest = float(scores.score[0]), subset.classes[scores.best[0]]
        known = score >= calibration.threshold
        group, confidence = (nearest.group, 1.0) if known and nearest.group else (None, None)
        if self._has_groups and not group and (not known or nearest.provisional):
            rivals = {n: row.group for n, row in subset.classes.items() if not row.provisional}
            floor = fit.worn.floor if model.worn and fit.worn else calibration.floor
            group, confidence = likely_group(model, rivals, query, scores, floor)
        probability = float(fit.probabilities(scores, model.worn)[0])
        example = int(scores.example[0])
        others = np.argsort(-scores.similarities[0], kind="stable")[1:top]
        return Prediction(
            **_place(item),
            label=nearest.name if known else None,
            nearest=nearest.name,
            score=score,
            probability=None if np.isnan(probability) else probability,
            worn=model.worn,
            unsure=abs(score - calibration.threshold) < priors.UNSURE * calibration.spread,
            provisional=nearest.provisional,
            group=group,
            group_confidence=confidence,
            example=None if example == NO_EXAMPLE else subset.example(example),
            runners_up=tuple(
                RunnerUp(row.name, float(scores.classes[0, column]), row.provisional)
                for column in others
                for row in [subset.classes[model.labels[column]]]
            ),
            threshold=calibration.threshold,
            revision=self.revision.number,
        )


def _place(item: Item) -> dict[str, Any]:
    """The fields of a prediction that say what it is for."""
    names = "path", "box", "detection", "time", "index", "folders"
    return {name: getattr(item, name) for name in names}
