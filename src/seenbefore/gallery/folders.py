"""Write images into a folder for each class, overwriting nothing."""

import hashlib
import io
import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from seenbefore.atomic import sweep_partials, written_whole
from seenbefore.errors import SeenBeforeError
from seenbefore.files import identity, make_folder, make_new_folder, open_input
from seenbefore.gallery.names import GROUPS_FILE, UNKNOWN_FOLDER, folder_names, safe_file_name
from seenbefore.gallery.results import Example, Prediction
from seenbefore.gallery.selection import all_examples
from seenbefore.images.decode import decode, encode, media_type
from seenbefore.images.find import Found
from seenbefore.progress import Progress, counted
from seenbefore.store import catalogue
from seenbefore.store.checksums import Damage
from seenbefore.store.connection import errors_of
from seenbefore.store.database import reading
from seenbefore.tables import write_rows

STRANGERS_FOLDER = ".unknown"  # hidden, so that `add` does not take it for a class
PROVISIONAL_FOLDER = ".provisional"
PROVISIONAL_MARK = " (provisional)"
EXPORTED_AT_ONCE = 100
DEEPEST_SOURCE = 16  # folders


class Sorter:
    """Copies each query into the folder of its answer."""

    def __init__(self, folder: Path, names: Collection[str]) -> None:
        make_folder(folder)
        self.folder, self.sorted_before = folder, 0
        self._folders = folder_names(names)
        self._copies = Counter[str]()  # by folder; those of this run
        answers = [*self._folders.values(), UNKNOWN_FOLDER]
        self._answers = {
            name.casefold(): name for each in answers for name in (each, each + PROVISIONAL_MARK)
        }

    def __call__(self, prediction: Prediction) -> Prediction:
        if prediction.error:
            return prediction
        if prediction.path is None:
            return replace(prediction, error="only files can be sorted into folders")
        name = UNKNOWN_FOLDER
        if label := prediction.label:
            if label not in self._folders:  # another program has added it meanwhile
                self._folders |= folder_names([label], taken=self._folders.values())
            name = self._folders[label] + PROVISIONAL_MARK * prediction.provisional
        if name not in self._copies:
            self._answers[name.casefold()] = name
            sweep_partials(self.folder / name)
        self._copies[name] += copy_into(self.folder / name, Found(Path(prediction.path)), 0)
        return prediction

    def wrote(self, file: Path) -> bool:
        """Whether it lies in the folder of an answer. All else in `folder` is the user's own."""
        name = self._answers.get(file.parent.name.casefold())
        if name is None or identity(file.parent) != identity(self.folder / name):
            return False
        if self._copies[name]:
            self._copies[name] -= 1
        else:
            self.sorted_before += 1
        return True


def copy_into(folder: Path, image: Found, place: int) -> bool:
    """A file as it is; an image in memory as a reduced copy, named after its place. False if the
    folder had it already."""
    if isinstance(source := image.content, Path):
        with open_input(source) as file:
            return _write_new(folder / source.name, file, source.stat())
    content = encode(decode(image))
    return _write_new(folder / f"{place}{_suffix(content)}", io.BytesIO(content))


def _suffix(content: bytes) -> str:
    return ".png" if media_type(content) == "image/png" else ".jpg"


def export(path: Path, root: Path, progress: Progress) -> int:
    """It holds no lock while it writes, so examples that are erased meanwhile are left out."""
    with reading(path) as database:
        classes = catalogue.classes(database).values()
        examples = all_examples(database, strict=False)
        digests = {example: digest for digest, example in catalogue.digests(database).items()}
    make_new_folder(root)
    folders = folder_names([row.name for row in classes])
    hidden = {row.name: f"{PROVISIONAL_FOLDER}/" * row.provisional for row in classes}
    damaged: list[int] = []

    def stored() -> Iterator[tuple[Example, bytes]]:
        for start in range(0, len(examples), EXPORTED_AT_ONCE):
            with reading(path) as database:
                present = {
                    each.id: each
                    for each in examples[start : start + EXPORTED_AT_ONCE]
                    if catalogue.has_example(database, each.id, digests[each.id])
                }
                files = catalogue.images(database, present, strict=False)
            damaged.extend(sorted(present.keys() - files.keys()))
            yield from ((present[example], file) for example, file in files.items())

    written = 0
    for example, content in counted(stored(), progress, "Exporting", len(examples)):
        folder = root / (
            hidden[example.label] + folders[example.label] if example.label else STRANGERS_FOLDER
        )
        source = map(safe_file_name, filter(None, example.source.split("/")[:DEEPEST_SOURCE]))
        stem = safe_file_name(Path(example.name).stem or str(example.id))
        _write_new(folder.joinpath(*source, stem + _suffix(content)), io.BytesIO(content))
        written += 1
    if any(row.group or folders[row.name] != row.name for row in classes):
        with (
            written_whole(root / GROUPS_FILE, new=True) as partial,
            partial.open("w", encoding="utf-8-sig", newline="") as file,
        ):
            rows = [
                (row.name, row.group, folders[row.name]) for row in classes if not row.provisional
            ]
            write_rows(file, [("class", "group", "folder"), *rows])
    if damaged:
        with errors_of(path):
            raise Damage(
                catalogue.damaged_examples(damaged).part, remedy=f"all the others are in {root}"
            )
    return written


def _write_new(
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
