"""Check the paths that users name, so that reading or writing them harms no gallery or image."""

import errno
import io
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from seenbefore.errors import SeenBeforeError

PathLike = str | os.PathLike[str]

SIGNATURE = "Software", "seenbefore"  # in each picture that is drawn
HEAD_BYTES = 100  # the signature follows a PNG's header
# SQLite deletes a file of the first three names that it finds beside a database.
_SIDE_FILE = re.compile(r"(.+?)(-journal|-wal|-shm|\.tokens|\.inbox(-journal)?)", re.IGNORECASE)
# Closing any handle on a file drops all of the process's locks on it, SQLite's too. So the
# process remembers its galleries, by device and inode, and opens them through SQLite alone.
_galleries: dict[tuple[int, int], Path] = {}


def user_path(path: PathLike) -> Path:
    """With `~` for the home folder, as in a shell."""
    return Path(os.path.expanduser(path))


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, it does not raise for a link that leads in a circle."""
    return Path(os.path.realpath(path))


def seen_from(folder: Path, path: Path) -> Path:
    """Relative if it lies below the `folder`, and otherwise as it is."""
    return path.relative_to(folder) if path.is_relative_to(folder) else path


def identity(path: Path) -> tuple[int, int] | None:
    """Equal for all names of one file; None if there is no file."""
    with suppress(OSError, ValueError):
        facts = path.stat()
        return facts.st_dev, facts.st_ino
    return None


def protect(gallery: Path) -> None:
    if key := identity(gallery):
        _galleries[key] = gallery.absolute()


def side_file(gallery: Path, suffix: str) -> Path:
    return gallery.with_name(gallery.name + suffix)


def gallery_part(path: Path) -> str | None:
    """What the path is to a gallery, if anything."""
    if (key := identity(path)) in _galleries and identity(_galleries[key]) == key:
        return "the gallery itself"
    for name in (path, real_path(path)) if os.path.islink(path) else (path,):
        if (side := _SIDE_FILE.fullmatch(name.name)) and os.path.isfile(name.parent / side[1]):
            return f"a name that is kept for a side file of {side[1]}"
    return None


def open_input(path: Path) -> io.BufferedReader:
    """Every file that a user names is read through this. It raises OSError."""
    kind = path.stat().st_mode
    if part := gallery_part(path):
        raise OSError(errno.EINVAL, f"this is {part}", str(path))
    if not (stat.S_ISREG(kind) or stat.S_ISDIR(kind)):  # it could keep a reader waiting for ever
        raise OSError(errno.EINVAL, "this is a pipe or a device, not a file", str(path))
    return path.open("rb")


def check_destination(path: Path) -> None:
    """Before anything is written to the path, or made below it."""
    for place in (path, *path.parents):
        if part := gallery_part(place):
            raise SeenBeforeError(f"{place} is {part}; name another place to write")
        if os.path.islink(place) and not os.path.exists(place):
            raise SeenBeforeError(f"{place} is a link that leads nowhere, or in a circle")


def check_output(path: Path, suffix: str) -> None:
    """An output may replace an earlier one, but a slip must not replace a gallery or an image."""
    check_destination(path)
    if path.is_dir():
        raise SeenBeforeError(f"{path} is a folder; name a {suffix} file")
    if path.exists() and not (path.suffix.lower() == suffix and path.is_file()):
        raise SeenBeforeError(f"{path} exists and is not a {suffix} file; name another")


def make_folder(folder: Path) -> None:
    check_destination(folder)
    folder.mkdir(parents=True, exist_ok=True)


def check_new_folder(folder: Path) -> None:
    check_destination(folder)
    if folder.exists() and any(folder.iterdir()):
        raise SeenBeforeError(f"{folder} is not empty; name a new folder")


def make_new_folder(folder: Path) -> None:
    check_new_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)


def check_picture(path: Path) -> None:
    """`-o *.png` must not cost the user an image."""
    check_output(path, ".png")
    if path.exists():
        with open_input(path) as file:
            head = file.read(HEAD_BYTES)
        if head and "\0".join(SIGNATURE).encode() not in head:
            raise SeenBeforeError(f"{path} is an image that seenbefore did not draw; name another")
