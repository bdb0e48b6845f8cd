"""Find the quickest precision in which a network stays close to its results in 32 bits."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from seenbefore import priors
from seenbefore.arrays import unit
from seenbefore.encoders.runtime.cache import cached
from seenbefore.encoders.spec import Runnable

Precision = Literal["int8", "16-bit", "32-bit"]
EXACT: Precision = "32-bit"
Compiler = Callable[[bytes, Precision], Runnable]


@dataclass(frozen=True)
class Trial:
    key: str  # the same for all the graphs of one encoder
    graph: Callable[[Precision], bytes]  # of all its layers, with one output
    inputs: Callable[[], list[np.ndarray]]
    precisions: tuple[Precision, ...] = ("16-bit",)  # to set against 32 bits, the coarsest first

    def verdict(
        self, machine: str, compiled: Compiler, offered: Collection[Precision], timed: bool = True
    ) -> Precision:
        """Of those that the device has `offered`; a machine is tried once. Unless `timed`, coarser
        is taken to be quicker."""
        key = f"{machine} {self.key} trial"
        kept = cached(key, lambda: self._run(compiled, offered, timed).encode())
        return cast(Precision, kept.decode())

    def _run(self, compiled: Compiler, offered: Collection[Precision], timed: bool) -> Precision:
        if not (rivals := [each for each in reversed(self.precisions) if each in offered]):
            return EXACT
        inputs = self.inputs()

        def measured(precision: Precision) -> tuple[np.ndarray, float]:
            """The time is the best call's, since the first ones set up their kernels. It is the
            process's own, so other programs on the machine do not count."""
            network, outputs, ends = compiled(self.graph(precision), precision), [], []
            ends.append(time.process_time())
            for each in inputs:
                outputs.append(next(iter(network(each).values())).ravel())
                ends.append(time.process_time())
            return unit(np.stack(outputs)), float(np.diff(ends).min())

        best, (exact, least) = EXACT, measured(EXACT)
        for precision in rivals:
            vectors, seconds = measured(precision)
            close = (vectors * exact).sum(axis=1).mean() >= priors.LEAST_COSINE  # not if NaN
            if close and (not timed or seconds < priors.QUICKER * least):
                best, least = precision, seconds
        return best
