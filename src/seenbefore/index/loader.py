"""Keep a gallery loaded between calls, and in step with its file."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from seenbefore.encoders.embedder import Embedded
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.errors import Busy
from seenbefore.index.predictor import Predictor
from seenbefore.index.reader import Revision
from seenbefore.index.recovery import retried
from seenbefore.inputs.items import Item
from seenbefore.progress import Progress
from seenbefore.results import Prediction
from seenbefore.store.database import reading
from seenbefore.store.state import revision


class Loader:
    def __init__(self, path: Path, progress: Progress, owner: object = None) -> None:
        """It holds on to the `owner` of a temporary file, for answers that are still to come."""
        self._owner = owner
        self._path, self._progress, self._loading = path, progress, threading.Lock()
        self._loaded: Predictor | None = None
        self._last_write: object = None  # to the file, when `_loaded` was last seen to be current

    def predictor(self) -> Predictor:
        """A change that is waiting for some slow reader has not written yet, so it holds up no
        answer from a gallery that is loaded."""
        last_write = _last_write(self._path)
        loaded = self._loaded if last_write == self._last_write else None
        try:
            loaded = retried(self._path, self._progress, partial(self._current, wait=not loaded))
        except Busy:
            if not loaded:
                raise
        self._last_write = last_write
        return loaded

    def _current(self, wait: bool) -> Predictor:
        with reading(self._path, wait) as database:
            wanted, loaded = revision(database), self._loaded
            if loaded is None or loaded.revision.id != wanted:
                with self._loading:  # other threads wait for it, rather than load it too
                    if (loaded := self._loaded) is None or loaded.revision.id != wanted:
                        loaded = self._loaded = Predictor(Revision(self._path, database))
        return loaded

    def answers(
        self, first: Predictor, items: Iterable[Item], cache: EmbeddingCache | None, top: int
    ) -> Iterator[Prediction]:
        """From `first`, and from a later revision once that can no longer be read."""
        source, taken, again = iter(items), deque[Item](), deque[Item]()

        def fed() -> Iterator[Item]:
            while item := again.popleft() if again else next(source, None):
                taken.append(item)
                yield item

        by = first
        while True:
            for embedded in by.embedded(fed(), cache):
                taken.popleft()
                answering, prediction = self.answer(by, embedded, top)
                yield prediction
                if answering is not by:
                    break
            else:
                return
            by = answering
            again.extendleft(reversed(taken))  # those on their way went through the old stages
            taken.clear()

    def answer(self, by: Predictor, embedded: Embedded, top: int) -> tuple[Predictor, Prediction]:
        """To what was embedded `by` that predictor; and the one that gave it."""
        current: Predictor | None = by

        def work() -> tuple[Predictor, Prediction]:
            nonlocal current
            predictor, current = current or self.predictor(), None  # dropped if it fails
            (each,) = [embedded] if predictor is by else predictor.embedded([embedded.item])
            return predictor, predictor.answer(each, top)

        return retried(self._path, self._progress, work, however_often=True)


def _last_write(path: Path) -> object:
    with suppress(OSError):
        facts = path.stat()
        return facts.st_ino, facts.st_size, facts.st_mtime_ns
    return object()
