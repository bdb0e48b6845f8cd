"""Derived files that are slow to make and safe to lose: compiled graphs, int8 ranges and trials."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from seenbefore import priors
from seenbefore.atomic import written_whole
from seenbefore.packing import SEAL_BYTES, seal

MAX_BYTES = 2 * 2**30


def cache_folder() -> Path:
    return Path(os.environ.get("SEENBEFORE_CACHE") or user_cache_path("seenbefore"))


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this key before, if that is still whole; otherwise make and keep it."""
    folder = cache_folder()
    path = folder / f"{hashlib.sha256(_code() + key.encode()).hexdigest()[:32]}.cached"
    with suppress(OSError), path.open("rb", buffering=0) as file:
        checksum, content = file.read(SEAL_BYTES), file.readall()
        if checksum == seal(key.encode(), content):
            with suppress(OSError):
                path.touch()
            return content
    content = make()
    with suppress(OSError):  # a read-only or full cache only costs time
        folder.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as partial:
            partial.write_bytes(seal(key.encode(), content) + content)
        _drop_least_used(folder)
    return content


@cache
def _code() -> bytes:
    """Entries made by other versions of the graph builders must not be found."""
    code = b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))
    return code + repr((priors.INT8_HEADROOM, priors.INT8_OUTLIER, priors.LEAST_COSINE)).encode()


def _drop_least_used(folder: Path) -> None:
    total = 0
    for path in sorted(folder.glob("*.cached"), key=os.path.getmtime, reverse=True):
        total += path.stat().st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
