"""Images and output folders, on this machine's disks or in an object store."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import Any

from pyarrow import fs

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.files import user_path
from seenbefore.gallery import Item, ItemStream
from seenbefore.names import is_clip_name, is_hidden, is_image_name
from seenbefore.options import FRAME_RATE

Location = tuple[
    str, str | None, str
]  # as it is shown; its store's address, if any; its path there


@cache
def opened(address: str) -> tuple[Any, str]:
    """A file system, and the path in it."""
    if "://" not in address:
        return fs.LocalFileSystem(), os.path.abspath(user_path(address))
    try:
        return fs.FileSystem.from_uri(address)
    except (ValueError, OSError) as error:
        raise SeenBeforeError(f"cannot open {address}: {error}") from error


def listed(address: str) -> Iterator[Location]:
    if "://" not in address:
        paths = map(str, ItemStream(address, frame_rate=FRAME_RATE).pass_over())
        yield from ((path, None, os.path.abspath(path)) for path in paths)
        return
    system, root = opened(address)
    shown = address.partition("?")[0].rstrip("/")  # options may hold secrets
    if system.get_file_info(root).type != fs.FileType.Directory:
        yield shown, address, root
        return
    found = system.get_file_info(fs.FileSelector(root, recursive=True))
    for path in sorted(each.path for each in found if each.is_file):
        inside = PurePosixPath(path).relative_to(root)
        if (is_image_name(inside.name) or is_clip_name(inside.name)) and not any(
            map(is_hidden, inside.parts)
        ):
            yield f"{shown}/{inside}", address, path


def fetched(clips: Path, place: Location) -> Item:
    """A clip from an object store is copied into that folder."""
    _, address, path = place
    if address is None:
        return Item(Path(path))
    try:
        with opened(address)[0].open_input_file(path) as file:
            if not is_clip_name(name := PurePosixPath(path).name):
                return Item(file.readall())
            file.download(str(copy := Path(mkdtemp(dir=clips), name)))
            return Item(copy)
    except OSError as error:
        return Item(ImageError(str(error)))


def new_folder(address: str) -> tuple[Any, str]:
    system, path = opened(address)
    if system.get_file_info(fs.FileSelector(path, allow_not_found=True)):
        raise SeenBeforeError(f"{address} is not empty; name a new folder")
    system.create_dir(path)  # so that a place that cannot be written fails before the work
    return system, path
