"""Patch matching: does one small region of the query fail to match a class that fits overall?

Look-alikes differ in one emblem or legend, which barely moves a pooled vector. For each patch,

    shortfall = (how well the class's examples match each other there)
              - (how well the query matches any of them there)

where a match is the best cosine within a patch or two of the same place. Regions that vary within
the class, such as a serial number, expect little and so cost nothing. The penalty is the mean
shortfall of the worst few 2x2 blocks.
"""

from functools import cache, reduce

import numpy as np

from seenbefore import priors
from seenbefore.arrays import block_means

REMEMBERED = 50_000  # maps of one number for each patch
# The product of equal patches. Products are whole numbers, so no order of sums changes them.
SAME = np.float32(127**2)

# Folds, candidates and a large gallery's shortlists meet the same images again and again, each
# time in a new model. So what was worked out is kept here, under the hashes of the patches.
_matches: dict[tuple[int, int], np.ndarray] = {}
_expectations: dict[tuple[int, ...], np.ndarray] = {}


class PatchMatcher:
    def __init__(self, patches: np.ndarray) -> None:
        """`patches` is int8 (examples, rows, columns, channels), each of length 127."""
        self._patches = patches
        self._name = cache(lambda row: _name(patches[row]))

    def mismatch(self, query: np.ndarray, examples: list[int]) -> np.ndarray:
        """(rows, columns): 0 where one of the examples has the very same patch."""
        return 1 - best_match(query, self._patches[examples], priors.PATCH_SLACK)

    def shortfall(self, query: np.ndarray, examples: list[int], recurs: bool = False) -> np.ndarray:
        """(rows, columns), against the given examples of one class. The matches of a query that
        `recurs` are remembered."""
        if recurs:
            return self._expected(examples) - self._remembered(query, _name(query), examples) / SAME
        return self._expected(examples) - best_match(
            query, self._patches[examples], priors.PATCH_SLACK
        )

    def penalty(
        self, query: np.ndarray, examples: list[int], recurs: bool = False, framed: bool = False
    ) -> float:
        """A query that may be `framed` is not judged on its top and bottom rows."""
        shortfall = self.shortfall(query, examples, recurs)
        blocks = block_means(shortfall[1:-1] if framed and len(shortfall) > 2 else shortfall)
        worst = max(1, round(priors.WORST_PATCH_SHARE * blocks.size))
        trust = 1 if examples[1:] else priors.LONE_MATCH_TRUST
        return trust * float(np.sort(blocks, axis=None)[-worst:].sum()) / worst

    def _expected(self, examples: list[int]) -> np.ndarray | float:
        if len(examples) == 1:
            return priors.LONE_MATCH
        key = tuple(sorted(map(self._name, examples)))
        if (expected := _expectations.get(key)) is None:
            each = [
                self._remembered(self._patches[a], self._name(a), [b for b in examples if b != a])
                for a in examples
            ]
            _make_room()
            expected = _expectations[key] = np.array(each, np.float32).mean(axis=0) / SAME
        return expected

    def _remembered(self, query: np.ndarray, name: int, examples: list[int]) -> np.ndarray:
        """`best_match` times SAME. One multiplication serves a pair in both directions."""
        kept = {row: _matches.get((name, self._name(row))) for row in examples}
        found = [match for match in kept.values() if match is not None]
        if missing := [row for row, match in kept.items() if match is None]:
            products, shape = _products(query, self._patches[missing]), query.shape[:2]
            forth, back = (
                _within_reach(products, shape, priors.PATCH_SLACK, way) for way in (False, True)
            )
            _make_room()
            for row, ours, theirs in zip(missing, forth, back, strict=True):
                _matches[name, self._name(row)], _matches[self._name(row), name] = ours, theirs
            found += list(forth)
        return reduce(np.maximum, found)


def best_match(query: np.ndarray, examples: np.ndarray, slack: int) -> np.ndarray:
    """(rows, columns): each patch's best cosine in any of the examples, near the same place."""
    best = _within_reach(_products(query, examples), query.shape[:2], slack, False)
    return best.max(axis=0) / SAME


def _name(patches: np.ndarray) -> int:
    return hash((patches.shape, patches.tobytes()))


def forget_matches() -> None:
    _matches.clear()
    _expectations.clear()


def _make_room() -> None:
    if len(_matches) + len(_expectations) > REMEMBERED:
        forget_matches()


def _products(query: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """(examples, their patches * the query's)."""
    theirs, ours = (
        each.reshape(-1, query.shape[2]).astype(np.float32) for each in (examples, query)
    )
    return (theirs @ ours.T).reshape(len(examples), -1)


def _within_reach(
    products: np.ndarray, shape: tuple[int, ...], slack: int, theirs: bool
) -> np.ndarray:
    """(examples, rows, columns): the best product for each of the query's patches, or `theirs`."""
    near = products.take(_reach(*shape, slack, theirs), axis=1, mode="wrap")  # "raise" is slower
    return near.max(axis=1).reshape(-1, *shape).astype(np.int16)


@cache
def _reach(rows: int, columns: int, slack: int, theirs: bool) -> np.ndarray:
    """(neighbours, patches): where their products lie."""
    own, steps = np.arange(rows * columns), np.arange(-slack, slack + 1)[:, None]
    y, x = (own // columns + steps).clip(0, rows - 1), (own % columns + steps).clip(0, columns - 1)
    near = (y[:, None] * columns + x).reshape(-1, len(own))
    return own * len(own) + near if theirs else near * len(own) + own
