"""Write a file so that its name never stands for a part of it, even after a kill."""

import errno
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

PARTIAL = ".seenbefore-partial"
JUST_MADE = 10  # seconds; an empty partial file may be about to be locked


def try_lock(file: IO) -> bool:
    """False if another handle holds the file. The lock ends with the handle, or the process."""
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(2**40)  # a lock there bars readers, so it lies far beyond the content
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # on a file system without locks, the work goes on without one
        return error.errno not in (errno.EAGAIN, errno.EACCES)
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
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as held:
            try_lock(held)
            yield partial
            if sys.platform == "win32":  # an open file cannot be renamed there
                held.close()
            (move_new if new else os.replace)(partial, path)
    except OSError as error:
        if error.filename in (partial, str(partial)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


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
    """Delete what killed writers left in the folder. A living writer holds a lock on its file."""
    for partial in folder.glob(f"*{PARTIAL}"):
        with suppress(OSError):
            with partial.open("r+b") as file:
                facts = partial.stat()
                begun = facts.st_size or time.time() - facts.st_mtime > JUST_MADE
                abandoned = begun and try_lock(file)
            if abandoned:
                partial.unlink()
