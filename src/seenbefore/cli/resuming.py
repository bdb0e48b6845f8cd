"""Write answers to a file so that an interrupted run can go on where it stopped."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import islice
from pathlib import Path
from typing import TextIO

from seenbefore.errors import SeenBeforeError
from seenbefore.files import written_whole
from seenbefore.gallery.results import Prediction
from seenbefore.images.find import Found

SAVE_SECONDS = 2


class ResumableOutput:
    """A mark beside the file says how much of it is whole, and for which gallery and images."""

    def __init__(self, path: Path, gallery_state: str, options: str) -> None:
        self._path, self._mark = path, path.with_name(f"{path.name}.resume")
        self._facts = {"gallery": gallery_state, "options": options}
        self.rows, self._bytes, self._images = 0, 0, hashlib.sha256()
        self._expected, self._saved_at = self._images.hexdigest(), 0.0
        if not path.exists():
            return
        try:
            saved = json.loads(self._mark.read_bytes())
            self.rows, self._bytes, self._expected = saved["rows"], saved["bytes"], saved["images"]
        except (FileNotFoundError, ValueError, KeyError):
            raise SeenBeforeError(
                f"{path} already exists; delete it, or name another file"
            ) from None
        if saved["gallery"] != gallery_state:
            raise self._refusal("the gallery has changed")
        if saved["options"] != options or path.stat().st_size < self._bytes:
            raise self._refusal("the options or the file have changed")

    def pass_done(self, images: Iterator[Found]) -> None:
        for image in islice(images, self.rows):
            self._note(image)
        if self._images.hexdigest() != self._expected:
            raise self._refusal("the images have changed")

    @contextmanager
    def as_stdout(self) -> Iterator[None]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._save(self._bytes)  # first, so that the file is never there without its mark
        with self._path.open("a", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.truncate(self._bytes)
            self._file: TextIO = file
            with redirect_stdout(file):
                yield
        self._mark.unlink()
        if not self.rows:
            self._path.unlink()

    def wrote(self, answer: Prediction) -> None:
        self.rows += 1
        self._note(answer)
        if time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._file.flush()
            os.fsync(self._file.fileno())
            self._save(self._path.stat().st_size)
            self._saved_at = time.monotonic()

    def _note(self, image: Found | Prediction) -> None:
        self._images.update(ascii((image.path, image.box)).encode())

    def _save(self, size: int) -> None:
        done = {"rows": self.rows, "bytes": size, "images": self._images.hexdigest()}
        with written_whole(self._mark) as partial:
            partial.write_text(json.dumps(self._facts | done))

    def _refusal(self, cause: str) -> SeenBeforeError:
        return SeenBeforeError(
            f"cannot go on with {self._path}: {cause} since it was begun; delete it to start anew"
        )
