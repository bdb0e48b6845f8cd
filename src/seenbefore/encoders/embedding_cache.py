"""Keep queries' embeddings, so that the same files are not embedded twice."""

import hashlib
import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seenbefore.encoders.features import Embedding
from seenbefore.encoders.runtime.cache import cache_folder
from seenbefore.errors import StorageError, error_code
from seenbefore.files import real_path, side_file
from seenbefore.inputs.items import Item
from seenbefore.packing import SEAL_BYTES, pack, seal, unpack

WRITTEN_AT_ONCE = 64
NOT_DAMAGE = (
    sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR,
)  # fmt: skip


class EmbeddingCache:
    """In a SQLite file, or with no path in memory. With `most`, the oldest entries make room.

    Damage costs only time: a damaged entry is a miss, and a damaged file is begun anew.
    """

    def __init__(self, path: Path | None, most: int | None = None) -> None:
        self._path, self._most = path, most
        self._lock = threading.Lock()
        self._waiting: list[tuple[bytes, bytes]] = []
        with self._guarded():
            self._open()

    def _open(self) -> None:
        if self._path:
            with suppress(FileExistsError):  # opening it would drop SQLite's locks
                self._path.touch(0o600, exist_ok=False)
        self._database = sqlite3.connect(
            self._path or ":memory:", timeout=60, check_same_thread=False
        )
        self._database.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS vectors (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL)"""
        )

    def __del__(self) -> None:
        if hasattr(self, "_database"):
            self._database.close()

    @classmethod
    def shared(cls) -> "EmbeddingCache":
        cache_folder().mkdir(parents=True, exist_ok=True)
        return cls(cache_folder() / "vectors.sqlite")

    @staticmethod
    def key(stamp: bytes, image: Item) -> bytes | None:
        """`stamp` is the embedder's. A file is known by its place and times."""
        if isinstance(content := image.content, Path):
            try:
                facts = content.stat()
            except OSError:
                return None
            content = ascii(
                (real_path(content), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
            ).encode()
        if not isinstance(content, bytes):
            return None
        return hashlib.sha256(stamp + repr(image.box).encode() + content).digest()[:16]

    def get(self, key: bytes) -> Embedding | None:
        row = None
        with self._guarded():
            row = self._database.execute(
                "SELECT value FROM vectors WHERE key = ?", [key]
            ).fetchone()
        if not row or not isinstance(row[0], bytes) or row[0] != _sealed(key, row[0][SEAL_BYTES:]):
            return None
        facts, arrays = unpack(row[0][SEAL_BYTES:])
        return Embedding(arrays["vector"], arrays.get("patches"), **facts)

    def put(self, key: bytes, embedding: Embedding) -> None:
        patches = {} if embedding.patches is None else {"patches": embedding.patches}
        value = pack(
            {"length": embedding.length, "flatness": embedding.flatness},
            vector=embedding.vector,
            **patches,
        )
        with self._lock:
            self._waiting.append((key, _sealed(key, value)))
        if len(self._waiting) >= WRITTEN_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        with self._guarded(), self._database as database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?)", self._waiting)
            self._waiting.clear()
            if self._most:
                oldest = "rowid <= (SELECT max(rowid) FROM vectors) - ?"
                database.execute(f"DELETE FROM vectors WHERE {oldest}", [self._most])

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, UnicodeDecodeError) as error:
                try:
                    if not self._path or error_code(error) in NOT_DAMAGE:
                        raise
                    self._database.close()
                    for suffix in ("-wal", "-shm", ""):
                        side_file(self._path, suffix).unlink(missing_ok=True)
                    self._open()
                    logging.getLogger("seenbefore").warning(
                        "The cache %s was damaged, and has been emptied.", self._path
                    )
                except (sqlite3.Error, UnicodeDecodeError, OSError) as last:
                    raise StorageError(
                        f"the cache {self._path}: {last}; it is safe to delete"
                    ) from last


def _sealed(key: bytes, value: bytes) -> bytes:
    return seal(key, value) + value
