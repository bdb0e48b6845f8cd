"""The detail check: does one small region of the query fail to match a class that fits overall?

Look-alikes differ in one emblem or legend, which barely moves a pooled vector. For each patch,

    shortfall = (how well the class's examples match each other there)
              - (how well the query matches any of them there)

where a match is the best cosine within a patch or two of the same place. Regions that vary within
the class, such as a serial number, expect little and so cost nothing. The penalty is the mean
shortfall of the worst few 2x2 blocks.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

SLACK = 2  # patches
COMPARED_EXAMPLES = 5
WORST_SHARE = 0.05  # of the blocks
LONE_EXPECTATION = 0.7  # for a class of one example
LONE_TRUST = 2 / 3  # since that expectation is a guess
CACHED_PAIRS = 50_000


class DetailCheck:
    def __init__(self, patches: np.ndarray, slack: int = SLACK) -> None:
        """`patches` is int8 (examples, rows, columns, channels), each of length 127."""
        self._patches, self._slack = patches, slack
        self._names: Sequence[int] = range(len(patches))
        self._pairs: dict[tuple[int, int], np.ndarray] = {}

    def share(self, pairs: dict[tuple[int, int], np.ndarray], names: Sequence[int]) -> None:
        """Keep how examples match each other in a table that outlives this check."""
        self._pairs, self._names = pairs, names

    def _pair(self, a: int, b: int) -> np.ndarray:
        key = self._names[a], self._names[b]
        if (match := self._pairs.get(key)) is None:
            if len(self._pairs) >= CACHED_PAIRS:
                self._pairs.clear()
            match = self._pairs[key] = _match(self._patches[a], self._patches[b][None], self._slack)
        return match

    def mismatch(self, query: np.ndarray, examples: list[int]) -> np.ndarray:
        """(rows, columns): 0 where one of the examples has the very same patch."""
        return 1 - _match(query, self._patches[examples], self._slack)

    def shortfall(self, query: np.ndarray, examples: list[int]) -> np.ndarray:
        """(rows, columns), against the given examples of one class."""
        expected: np.ndarray | float = LONE_EXPECTATION
        if len(examples) > 1:
            pairs = [[self._pair(a, b) for b in examples if b != a] for a in examples]
            expected = np.max(pairs, axis=1).mean(axis=0)
        return expected - _match(query, self._patches[examples], self._slack)

    def penalty(self, query: np.ndarray, examples: list[int]) -> float:
        blocks = in_blocks(self.shortfall(query, examples))
        worst = max(1, round(WORST_SHARE * blocks.size))
        return float(np.sort(blocks, axis=None)[-worst:].mean()) * (
            1 if examples[1:] else LONE_TRUST
        )


def in_blocks(values: np.ndarray) -> np.ndarray:
    """The means of all 2x2 blocks."""
    for _ in range(2):
        values = ((values[1:] + values[:-1]) / 2 if len(values) > 1 else values).T
    return values


def _match(query: np.ndarray, examples: np.ndarray, slack: int) -> np.ndarray:
    rows, columns, channels = query.shape
    theirs = examples.reshape(-1, channels).astype(np.float32)
    products = theirs @ query.reshape(-1, channels).T.astype(np.float32)
    best = products.reshape(len(examples), rows * columns, -1).max(axis=0)
    return (best + _out_of_reach(rows, columns, slack)).max(axis=0).reshape(rows, columns) / 127**2


@cache
def _out_of_reach(rows: int, columns: int, slack: int) -> np.ndarray:
    y, x = np.divmod(np.arange(rows * columns), columns)
    near = (np.abs(y[:, None] - y) <= slack) & (np.abs(x[:, None] - x) <= slack)
    return np.where(near, 0, -np.inf).astype(np.float32)
