"""Keep a gallery loaded between calls, and in step with its file."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from seenbefore.gallery.recogniser import Recogniser, Seen
from seenbefore.gallery.results import Prediction
from seenbefore.gallery.shelf import Stale
from seenbefore.images.find import Found
from seenbefore.store.database import reading, revision

if TYPE_CHECKING:
    from seenbefore.gallery.explaining import Explainer

Result = TypeVar("Result")


class Loader:
    def __init__(self, path: Path) -> None:
        self._path, self._loading = path, threading.Lock()
        self._loaded: Recogniser | None = None
        self._explaining: Explainer | None = None

    def recogniser(self) -> Recogniser:
        with reading(self._path) as database:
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
            while True:
                try:
                    same = current is first or current.stamp == first.stamp
                    answer = current.answer(
                        query, embedded if same else next(current.embed([query]))[1], top
                    )
                    break
                except Stale:
                    current = self.recogniser()
            yield answer

    def explainer(self) -> "Explainer":
        from seenbefore.gallery.explaining import Explainer

        recogniser, explainer = self.recogniser(), self._explaining
        if explainer is None or explainer.recogniser is not recogniser:
            explainer = self._explaining = Explainer(recogniser)
        return explainer


def retried(work: Callable[[], Result]) -> Result:
    """A large gallery is read as it is needed, so a change can overtake the work."""
    for _ in range(2):
        with suppress(Stale):
            return work()
    return work()
