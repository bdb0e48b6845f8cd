"""A gallery that has no name of its own, and lasts only as long as something uses it."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path

from seenbefore.store.connection import begin_reading, connection
from seenbefore.store.database import writing

IN_MEMORY = ":memory:"


class TemporaryGallery:
    """A private file all the same, so that locks, workers and large galleries work as usual."""

    def __init__(self, content: bytes = b"") -> None:
        self.path = Path(tempfile.mkdtemp(prefix="seenbefore-"), "temporary.gallery")
        weakref.finalize(self, _delete, self.path.parent, os.getpid())
        self.path.write_bytes(content)
        with writing(self.path, create=True):
            pass

    def __reduce__(self) -> tuple[type["TemporaryGallery"], tuple[bytes]]:
        with connection(self.path) as database:
            begin_reading(database, self.path)
            return TemporaryGallery, (database.serialize(),)


def _delete(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(folder, ignore_errors=True)
