"""Keep a gallery loaded between calls, and in step with its file."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from seenbefore.errors import Busy, DerivedDamage
from seenbefore.gallery.recogniser import Recogniser, Seen
from seenbefore.gallery.recovery import repair, retried
from seenbefore.gallery.results import Prediction
from seenbefore.gallery.shelf import Stale
from seenbefore.images.find import Found
from seenbefore.progress import Progress
from seenbefore.store.database import reading
from seenbefore.store.state import revision

if TYPE_CHECKING:
    from seenbefore.gallery.explaining import Explainer


class Loader:
    def __init__(self, path: Path, progress: Progress) -> None:
        self._path, self._progress, self._loading = path, progress, threading.Lock()
        self._loaded: Recogniser | None = None
        self._last_write: object = None  # to the file, when `_loaded` was last seen to be current
        self._explaining: Explainer | None = None

    def recogniser(self) -> Recogniser:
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

    def _current(self, wait: bool) -> Recogniser:
        with reading(self._path, wait) as database:
            wanted, loaded = revision(database), self._loaded
            if loaded is None or loaded.revision != wanted:
                with self._loading:  # other threads wait for it, rather than load it too
                    if (loaded := self._loaded) is None or loaded.revision != wanted:
                        loaded = self._loaded = Recogniser(self._path, database)
        return loaded

    def answers(
        self, first: Recogniser, seen: Iterable[tuple[Found, Seen]], top: int
    ) -> Iterator[Prediction]:
        """To what `first` has embedded; from a later revision, if it can no longer be read."""
        current = first
        for query, embedded in seen:
            repaired = False
            while True:
                try:
                    same = current is first or current.stamp == first.stamp
                    answer = current.answer(
                        query, embedded if same else next(current.embed([query]))[1], top
                    )
                    break
                except Stale:
                    pass
                except DerivedDamage:
                    if repaired:
                        raise
                    repair(self._path, self._progress)
                    repaired = True
                current = self.recogniser()
            yield answer

    def explainer(self) -> "Explainer":
        from seenbefore.gallery.explaining import Explainer

        recogniser, explainer = self.recogniser(), self._explaining
        if explainer is None or explainer.recogniser is not recogniser:
            explainer = self._explaining = Explainer(recogniser)
        return explainer


def _last_write(path: Path) -> object:
    with suppress(OSError):
        facts = path.stat()
        return facts.st_ino, facts.st_size, facts.st_mtime_ns
    return object()
