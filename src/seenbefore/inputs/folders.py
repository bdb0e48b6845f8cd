"""Walk folders of images."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from seenbefore.errors import SeenBeforeError
from seenbefore.files import identity
from seenbefore.inputs.items import Item
from seenbefore.names import is_clip_name, is_hidden, is_image_name


class Output(Protocol):
    """Where a command writes images, which it must not then take for its input."""

    @property
    def folder(self) -> Path: ...

    def wrote(self, file: Path, depth: int) -> bool:
        """The file lies so many folders below the one that is read."""


@dataclass
class FolderWalker:
    """Walks lazily, in name order, and counts the files that it passes over."""

    outputs: Sequence[Output] = ()
    with_clips: bool = False
    skipped: int = 0
    skipped_clips: int = 0  # among those

    def walk(self, root: Path) -> Iterator[Item]:
        """With a stack of its own, since folders can be deeper than Python's."""
        if any(identity(root) == identity(output.folder) for output in self.outputs):
            raise SeenBeforeError(f"{root} is both input and output; name another")
        waiting: list[tuple[Path, tuple[str, ...], bool]] = [(root, (), True)]
        above: list[tuple[int, int] | None] = []
        while waiting:
            path, trail, is_folder = waiting.pop()
            if not is_folder:
                clip = is_clip_name(path.name)
                if not (is_image_name(path.name) or (clip and self.with_clips)):
                    self.skipped += 1
                    self.skipped_clips += clip
                elif not (trail and any(output.wrote(path, len(trail)) for output in self.outputs)):
                    yield Item(path, trail)
                continue
            del above[len(trail) :]
            if (here := identity(path)) and here[1] and here in above:  # links can lead in circles
                continue
            above.append(here)
            try:
                with os.scandir(path) as entries:
                    listed = sorted((entry.name, _is_folder(entry)) for entry in entries)
            except OSError:
                yield Item(path, trail)  # decoding it reports the cause
                continue
            waiting += [
                (path / name, (*trail, name) if folder else trail, folder)
                for name, folder in reversed(listed)
                if not (folder and is_hidden(name))
            ]


def _is_folder(entry: os.DirEntry) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself, or into a folder that may not be read
        return False
