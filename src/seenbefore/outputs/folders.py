"""Write images into folders, overwriting nothing."""

import hashlib
import io
import os
import shutil
from contextlib import suppress
from pathlib import Path

from seenbefore.atomic import sweep_partials, written_whole
from seenbefore.errors import SeenBeforeError
from seenbefore.files import make_folder, open_input
from seenbefore.images.decode import encode, media_type
from seenbefore.images.video import frame_at
from seenbefore.inputs.items import Item
from seenbefore.results import Prediction


class OutputFolder:
    def __init__(self, folder: Path) -> None:
        make_folder(folder)
        self.folder, self._swept = folder, set[Path]()

    def below(self, *names: str) -> Path:
        """A subfolder, cleared once of what an interrupted run left there."""
        if (place := self.folder.joinpath(*names)) not in self._swept:
            self._swept.add(place)
            sweep_partials(place)
        return place


def picture_of(answer: Prediction) -> Item:
    """Its box of its file, or of its clip's frame."""
    file = Path(answer.path or "")
    return Item(file if answer.time is None else frame_at(file, answer.time), box=answer.box)


def stem_of(answer: Prediction) -> str:
    return Path(answer.path or "").stem[:50] + ("" if answer.time is None else f"-{answer.time}s")


def copy_into(folder: Path, item: Item) -> bool:
    """A file as it is; a box, or an image in memory, as a reduced copy that is named after its
    position. False if the folder had it already."""
    source = item.content if isinstance(item.content, Path) else None
    if source and not item.box:
        with open_input(source) as file:
            return write_new(folder / source.name, file, source.stat())
    content, stem = encode(item.decode()), f"{source.stem[:50]}-" if source else ""
    return write_new(folder / f"{stem}{item.position}{suffix_of(content)}", io.BytesIO(content))


def suffix_of(content: bytes) -> str:
    return ".png" if media_type(content) == "image/png" else ".jpg"


def write_new(
    wanted: Path, content: io.BufferedReader | io.BytesIO, times: os.stat_result | None = None
) -> bool:
    """Under another name if `wanted` holds something else; not again if it holds the same."""
    make_folder(wanted.parent)
    mark = hashlib.file_digest(content, "sha256").hexdigest()
    for path in (wanted, *(wanted.with_stem(f"{wanted.stem[:50]}-{mark[:n]}") for n in (8, 32))):
        with suppress(FileExistsError):
            if not os.path.lexists(path):
                with written_whole(path, new=True, sweep=False) as partial:
                    content.seek(0)
                    with partial.open("wb") as file:
                        shutil.copyfileobj(content, file)
                    if times:
                        os.utime(partial, ns=(times.st_atime_ns, times.st_mtime_ns))
                return True
        with suppress(OSError), open_input(path) as other:
            if hashlib.file_digest(other, "sha256").hexdigest() == mark:
                return False
    raise SeenBeforeError(f"{wanted} exists, and so does every other name tried for it")
