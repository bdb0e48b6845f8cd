"""Write answers to a file so that an interrupted run can go on where it stopped."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TextIO

from seenbefore.atomic import try_lock, written_whole
from seenbefore.errors import SeenBeforeError
from seenbefore.files import check_destination, make_folder, open_input
from seenbefore.results import Prediction

SAVE_SECONDS = 2


class ResumableOutput:
    """A mark beside the file says how much of it is whole, and for which gallery and images. All
    rows of a scene, a clip or an event count together, or not at all."""

    def __init__(self, path: Path, file: TextIO, gallery_state: str, options: str) -> None:
        self._path, self._file, self._mark = path, file, _mark_of(path)
        self._facts = {"gallery": gallery_state, "options": options}
        self.rows, self._bytes, self._done, self._images = 0, 0, 0, hashlib.sha256()
        self._current: object = None  # what the last row was for
        self.kept_if_empty = False
        self._expected, self._saved_at = self._images.hexdigest(), 0.0
        if not path.stat().st_size:
            return
        try:
            with open_input(self._mark) as mark:
                saved = json.load(mark)
            self.rows, self._bytes = int(saved["rows"]), int(saved["bytes"])
            self._done = int(saved["done"])
            self._expected, gallery, began_with = (
                saved["images"],
                saved["gallery"],
                saved["options"],
            )
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise _taken(path) from None
        if gallery != gallery_state:
            raise self._refusal("the gallery has changed")
        if began_with != options or path.stat().st_size < self._bytes:
            raise self._refusal("the options or the file have changed")

    @classmethod
    @contextmanager
    def at(cls, path: Path, gallery_state: str, options: str) -> Iterator["ResumableOutput"]:
        """It holds the file against other runs, and leaves none behind that is empty."""
        for place in (path, _mark_of(path)):
            check_destination(place)
        if path.exists() and not path.is_file():
            raise _taken(path)
        make_folder(path.parent)
        with path.open("a", encoding="utf-8", errors="backslashreplace", newline="") as file:
            if not try_lock(file):
                raise SeenBeforeError(f"another command is writing {path}; wait for it to end")
            output = None
            try:
                yield (output := cls(path, file, gallery_state, options))
            finally:
                file.flush()
                if not (os.fstat(file.fileno()).st_size or (output and output.kept_if_empty)):
                    _mark_of(path).unlink(missing_ok=True)
                    file.close()
                    path.unlink(missing_ok=True)

    def pass_done(self, pass_over: Callable[[int], Iterator[str | None]]) -> None:
        wanted, self._done = self._done, 0
        for path in pass_over(wanted):
            self._note(path)
        if self._images.hexdigest() != self._expected:
            raise self._refusal("the images have changed")

    @contextmanager
    def as_stdout(self) -> Iterator[None]:
        self._save(self._bytes)  # first, so that no row is ever there without its mark
        self._file.truncate(self._bytes)
        with redirect_stdout(self._file):
            yield
        self._file.flush()
        self._mark.unlink()
        if not (self.rows or self.kept_if_empty):
            self._file.truncate(0)

    def will_write(self, answer: Prediction) -> None:
        if (subject := answer.stills or answer.index) != self._current:
            if time.monotonic() - self._saved_at > SAVE_SECONDS and self.rows:
                self._file.flush()
                os.fsync(self._file.fileno())
                self._save(self._path.stat().st_size)
                self._saved_at = time.monotonic()
            self._current = subject
            for path in answer.stills or [answer.path]:
                self._note(path)
        self.rows += 1

    def _note(self, path: str | None) -> None:
        self._done += 1
        self._images.update(ascii(path).encode())

    def _save(self, size: int) -> None:
        done: dict[str, object] = {"rows": self.rows, "bytes": size, "done": self._done}
        done["images"] = self._images.hexdigest()
        with written_whole(self._mark, sweep=not self._saved_at) as partial:
            partial.write_text(json.dumps(self._facts | done))

    def _refusal(self, cause: str) -> SeenBeforeError:
        return SeenBeforeError(
            f"cannot go on with {self._path}: {cause} since it was begun; delete it to start anew"
        )


def _mark_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.resume")


def _taken(path: Path) -> SeenBeforeError:
    return SeenBeforeError(f"{path} already exists; delete it, or name another file")
