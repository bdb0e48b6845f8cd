"""Write images into a folder for each class, overwriting nothing."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection

from seenbefore.errors import SeenBeforeError
from seenbefore.files import make_new_folder
from seenbefore.gallery.names import GROUPS_FILE, UNKNOWN_FOLDER, folder_names, safe_file_name
from seenbefore.gallery.results import Prediction
from seenbefore.gallery.selection import all_examples
from seenbefore.images.decode import decode, encode, media_type
from seenbefore.images.find import Found
from seenbefore.progress import Progress, counted
from seenbefore.store import catalogue
from seenbefore.tables import write_rows

STRANGERS_FOLDER = ".unknown"  # hidden, so that `add` does not take it for a class
PROVISIONAL_FOLDER = ".provisional"


class Sorter:
    """Copies each query into the folder of its answer."""

    def __init__(self, root: Path, names: Collection[str]) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self._root = root
        self._folders = folder_names(names)

    def __call__(self, prediction: Prediction) -> Prediction:
        if prediction.error:
            return prediction
        if prediction.path is None:
            return replace(prediction, error="only files can be sorted into folders")
        folder = UNKNOWN_FOLDER
        if label := prediction.label:
            if label not in self._folders:  # another program has added it meanwhile
                self._folders |= folder_names([label], taken=self._folders.values())
            folder = self._folders[label] + " (provisional)" * prediction.provisional
        copy_into(self._root / folder, Found(Path(prediction.path)), 0)
        return prediction


def copy_into(folder: Path, image: Found, place: int) -> None:
    """A file as it is; an image in memory as a reduced copy, named after its place."""
    if isinstance(source := image.content, Path):
        _write_new(folder / source.name, source.read_bytes(), source.stat())
    else:
        content = encode(decode(image))
        _write_new(folder / f"{place}{_suffix(content)}", content)


def _suffix(content: bytes) -> str:
    return ".png" if media_type(content) == "image/png" else ".jpg"


def export(database: Connection, root: Path, progress: Progress) -> int:
    make_new_folder(root)
    classes, examples = catalogue.classes(database).values(), all_examples(database)
    folders = folder_names([row.name for row in classes])
    hidden = {row.name: f"{PROVISIONAL_FOLDER}/" * row.provisional for row in classes}
    for example in counted(examples, progress, "Exporting", len(examples)):
        content = catalogue.images(database, [example.id])[example.id]
        folder = root / (
            hidden[example.label] + folders[example.label] if example.label else STRANGERS_FOLDER
        )
        source = map(safe_file_name, filter(None, example.source.split("/")))
        stem = safe_file_name(Path(example.name).stem or str(example.id))
        _write_new(folder.joinpath(*source, stem + _suffix(content)), content)
    if any(row.group or folders[row.name] != row.name for row in classes):
        with (root / GROUPS_FILE).open("x", encoding="utf-8-sig", newline="") as file:
            rows = [
                (row.name, row.group, folders[row.name]) for row in classes if not row.provisional
            ]
            write_rows(file, [("class", "group", "folder"), *rows])
    return len(examples)


def _write_new(wanted: Path, content: bytes, times: os.stat_result | None = None) -> None:
    """Under another name if `wanted` holds something else; not again if it holds the same."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    mark = hashlib.sha256(content).hexdigest()
    for path in (wanted, *(wanted.with_stem(f"{wanted.stem[:50]}-{mark[:n]}") for n in (8, 32))):
        try:
            file = path.open("xb")
        except FileExistsError:
            if path.is_file() and path.read_bytes() == content:
                return
            continue
        try:
            with file:
                file.write(content)
        except BaseException:
            path.unlink()
            raise
        if times:
            os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        return
    raise SeenBeforeError(f"{wanted} exists, and so does every other name tried for it")
