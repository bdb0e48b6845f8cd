"""Gather the single calls of many threads into batches."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

PAUSE = 0.004  # seconds; longer than lies between two calls of a run
Results = dict[str, np.ndarray]


class Batcher:
    """A batch runs once it is full, or no further call has come for a moment.

    Every batch is padded to the same size, so that the same kernels run, and an image's results do
    not depend on how many others came with it.
    """

    def __init__(self, run: Callable[[np.ndarray], Results], size: int) -> None:
        self._run, self._size = run, size
        self._waiting: list[tuple[np.ndarray, Future[Results]]] = []
        self._changed, self._running = threading.Condition(), False
        self._full = threading.Event()

    def __call__(self, pixels: np.ndarray) -> Results:
        own = Future[Results]()
        with self._changed:
            self._waiting.append((pixels, own))
            if len(self._waiting) >= self._size:
                self._full.set()
        while self._turn(own):
            try:
                self._answer(self._gathered())
            finally:
                with self._changed:
                    self._running = False
                    self._changed.notify_all()
        return own.result()

    def _turn(self, own: Future[Results]) -> bool:
        """Whether this thread must run a batch; not once its `own` call is answered."""
        with self._changed:
            self._changed.wait_for(lambda: own.done() or not self._running)
            if own.done():
                return False
            self._running = True
            return True

    def _gathered(self) -> list[tuple[np.ndarray, Future[Results]]]:
        """Padding costs as much as an image, which counts where processes share a GPU."""
        seen = 0
        while seen < (seen := len(self._waiting)) and not self._full.wait(PAUSE):
            pass
        with self._changed:
            batch, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
            if len(self._waiting) < self._size:
                self._full.clear()
            return batch

    def _answer(self, batch: list[tuple[np.ndarray, Future[Results]]]) -> None:
        try:
            inputs = np.zeros((self._size, *batch[0][0].shape), batch[0][0].dtype)
            inputs[: len(batch)] = [pixels for pixels, _ in batch]
            outputs = self._run(inputs)
        except BaseException as error:  # each caller raises it
            for _, future in batch:
                future.set_exception(error)
        else:
            for row, (_, future) in enumerate(batch):
                future.set_result({name: value[row].copy() for name, value in outputs.items()})
