"""Write files and folders without harming what is there."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seenbefore.errors import SeenBeforeError

PathLike = str | os.PathLike[str]


def user_path(path: PathLike) -> Path:
    """With `~` for the home folder, as in a shell."""
    return Path(os.path.expanduser(path))


def check_new_folder(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise SeenBeforeError(f"{folder} is not empty; name a new folder")


def make_new_folder(folder: Path) -> None:
    check_new_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if all goes well."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def check_output(path: Path, suffix: str) -> None:
    """An output may replace an earlier one, but a slip must not replace a gallery or an image."""
    if path.is_dir():
        raise SeenBeforeError(f"{path} is a folder; name a {suffix} file")
    if path.exists() and path.suffix.lower() != suffix:
        raise SeenBeforeError(f"{path} exists and is not a {suffix} file; name another")
