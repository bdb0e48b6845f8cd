"""Write a file so that its name never stands for a part of it, even after a kill."""

import errno
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

PARTIAL = ".seenbefore-partial"
LOCK = ".lock"  # a file of its own, since a lock on an SMB share would bar the writing too


def try_lock(file: IO, without_locks: bool = True) -> bool:
    """False if another handle holds the file. The lock ends with the handle, or the process.
    `without_locks` is the answer on a file system that has none."""
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(2**40)  # a lock there bars readers, so it lies far beyond the content
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return without_locks and error.errno not in (errno.EAGAIN, errno.EACCES)
    return True


@contextmanager
def written_whole(
    path: Path, *, new: bool = False, mode: int = 0o666, sweep: bool = True
) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if all goes well.

    If it must be `new` and is not, this raises FileExistsError. A caller that writes many files
    may `sweep` their folder only once.
    """
    if sweep:
        sweep_partials(path.parent)
    partial = path.with_name(f"{path.name[:40]}.{secrets.token_hex(4)}{PARTIAL}")
    lock = partial.with_name(partial.name + LOCK)
    try:
        with lock.open("xb") as held:
            try_lock(held)
            partial.touch(mode, exist_ok=False)
            yield partial
            (move_new if new else os.replace)(partial, path)
    except OSError as error:
        if str(error.filename) in (str(partial), str(lock)):
            error.filename = str(path)
        raise
    finally:
        for leftover in (partial, lock):
            with suppress(OSError):
                leftover.unlink()


def move_new(source: Path, target: Path) -> None:
    """Raises FileExistsError rather than replace a file."""
    try:
        os.link(source, target)
    except OSError:  # or the file system has no hard links, as on a camera's card
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, "it already exists", str(target)) from None
        os.rename(source, target)
    else:
        source.unlink()


def sweep_partials(folder: Path) -> None:
    """Delete what killed writers left in the folder. A living writer holds its lock."""
    for partial in folder.glob(f"*{PARTIAL}"):
        lock = partial.with_name(partial.name + LOCK)
        with suppress(OSError):
            with lock.open("ab") as file:
                abandoned = try_lock(file, without_locks=False)
            if abandoned:
                partial.unlink(missing_ok=True)
                lock.unlink()
