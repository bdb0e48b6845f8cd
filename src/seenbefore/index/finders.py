"""A gallery's finder. It is learnt when first wanted, so those who never use it never wait."""

import threading
from contextlib import suppress
from pathlib import Path

from seenbefore import priors
from seenbefore.arrays import evenly
from seenbefore.detection.finder import Finder
from seenbefore.errors import GALLERY, SeenBeforeError, StorageError
from seenbefore.images.scenes import Scene
from seenbefore.progress import Progress, watcher
from seenbefore.store import scenes, state
from seenbefore.store.database import reading, writing

UNTAUGHT = (
    f"{GALLERY} has not been shown where subjects are. Draw boxes on about 20 scenes and give them "
    "to tune --finder BOXES, or bring a detector with --detector FILE.onnx"
)


class FinderLoader:
    def __init__(self, path: Path, progress: Progress) -> None:
        self._path, self._progress, self._lock = path, progress, threading.Lock()
        self._loaded: tuple[tuple[int, str], Finder] | None = None

    def finder(self) -> Finder:
        if not self._path.exists():
            raise SeenBeforeError(UNTAUGHT, self._path)
        with self._lock:
            with reading(self._path) as database:
                revision = state.revision(database)
                if self._loaded and self._loaded[0] == revision:
                    return self._loaded[1]
                every, boxed = scenes.ids(database), scenes.ids(database, boxed=True)
                finder = state.finder(database)
                if not boxed:
                    raise SeenBeforeError(UNTAUGHT, self._path)
                if finder and len(every) < priors.RELEARN_GROWTH * finder.scenes:
                    self._loaded = revision, finder
                    return finder
                empty = evenly(sorted({*every} - {*boxed}), priors.MOST_EMPTY_SCENES)
                chosen = sorted([*empty, *evenly(boxed, priors.MOST_SCENES - len(empty))])
                lessons = scenes.read(database, chosen)
            from seenbefore.detection.learning import learn

            finder = learn(lessons, len(every), watcher.get())
            self._loaded = revision, finder
            # One that cannot be written still answers.
            with (
                suppress(StorageError),
                writing(self._path, self._progress, revises=False) as database,
            ):
                if _boxes(scenes.read(database, chosen)) == _boxes(lessons):
                    state.put_finder(database, finder)
            return finder


def _boxes(lessons: list[Scene]) -> list[tuple[bytes, bytes]]:
    return [(each.origin, each.boxes.tobytes()) for each in lessons]
