"""The mistakes most worth looking at."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from seenbefore.evaluation.outcomes import Outcomes

SHOWN = 8


@dataclass(frozen=True)
class Picture:
    name: str
    label: str | None
    jpeg: bytes | None = field(repr=False)  # a thumbnail, unless the image has gone meanwhile


@dataclass(frozen=True)
class Mistake:
    query: Picture
    example: Picture  # the nearest one, of the best class
    score: float
    times: int  # how often the query's class went wrong in this way


@dataclass(frozen=True)
class Mistakes:
    confused: list[Mistake]  # the most frequent pairs of a class and a wrong answer
    false_accepts: list[Mistake]  # the highest scores
    false_rejects: list[Mistake]  # the lowest


def worst_mistakes(
    outcomes: Outcomes,
    origins: Sequence[object],
    query: Callable[[int], Picture],
    example: Callable[[int, int], Picture],
) -> Mistakes:
    """One case of each pair of classes. `origins` has the own class of each query's row, and
    `example` takes an example's row and its class's column."""

    def pick(wrong: np.ndarray, badness: np.ndarray, by_count: bool = False) -> list[Mistake]:
        rows = np.flatnonzero(wrong)[np.argsort(-badness[wrong])]
        pairs = [(origins[outcomes.query[row]], outcomes.best[row]) for row in rows]
        times = Counter(pairs)
        worst = dict(zip(pairs[::-1], rows[::-1], strict=True))
        chosen = [pair for pair, _ in times.most_common()] if by_count else list(times)
        return [
            Mistake(
                query(outcomes.query[r]),
                example(outcomes.example[r], outcomes.best[r]),
                float(outcomes.score[r]),
                times[pair],
            )
            for pair in chosen[:SHOWN]
            for r in [worst[pair]]
        ]

    known, accepted = outcomes.known, outcomes.accepted
    return Mistakes(
        confused=pick(outcomes.misnamed, outcomes.score, by_count=True),
        false_accepts=pick(~known & accepted, outcomes.score),
        false_rejects=pick(known & ~accepted, -outcomes.score),
    )
