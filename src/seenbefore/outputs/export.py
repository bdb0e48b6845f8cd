"""Write a gallery's examples to a folder that `add` takes."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from seenbefore.atomic import written_whole
from seenbefore.errors import SeenBeforeError
from seenbefore.files import make_new_folder
from seenbefore.index.subset import as_example
from seenbefore.names import DESCRIPTIONS_FILE, GROUPS_FILE, folder_names, safe_file_name
from seenbefore.outputs.folders import suffix_of, write_new
from seenbefore.progress import Progress, counted
from seenbefore.results import Example
from seenbefore.store import catalogue
from seenbefore.store.checksums import Damage
from seenbefore.store.connection import errors_of
from seenbefore.store.database import reading
from seenbefore.tables import write_rows

NEGATIVES_FOLDER = ".unknown"  # hidden, so that `add` does not take it for a class
PROVISIONAL_FOLDER = ".provisional"
EXPORTED_AT_ONCE = 100
DEEPEST_SOURCE = 16  # folders
FILE_SUFFIXES = frozenset(
    {".onnx", ".pt", ".pth", ".safetensors", ".tflite", ".mlmodel", ".h5", ".bin", ".pkl", ".xml"}
    | {".zip", ".tar", ".gz", ".npy", ".npz", ".csv", ".json", ".xlsx", ".gallery", ".db"}
)


def export(path: Path, root: Path, progress: Progress) -> int:
    """It holds no lock while it writes, so examples that are erased meanwhile are left out."""
    with reading(path) as database:
        by_label, examples = catalogue.classes(database), catalogue.entries(database, strict=False)
        negatives = catalogue.negative_descriptions(database)
    classes = by_label.values()
    if root.suffix.lower() in FILE_SUFFIXES and not root.is_dir():
        raise SeenBeforeError(
            f"export writes a folder of images, and {root} is named like a file; name a folder. "
            "To copy the gallery, use backup. For vectors, use embed. Only train writes a model"
        )
    make_new_folder(root)
    folders = folder_names([row.name for row in classes])
    hidden = {row.name: f"{PROVISIONAL_FOLDER}/" * row.provisional for row in classes}
    damaged: list[int] = []

    def stored() -> Iterator[tuple[Example, bytes]]:
        for start in range(0, len(examples), EXPORTED_AT_ONCE):
            with reading(path) as database:
                present = {
                    each.id: as_example(each, by_label)
                    for each in examples[start : start + EXPORTED_AT_ONCE]
                    if catalogue.has_example(database, each.id, each.digest)
                }
                files = catalogue.images(database, present, strict=False)
            damaged.extend(sorted(present.keys() - files.keys()))
            yield from ((present[example], file) for example, file in files.items())

    written = 0
    for example, content in counted(stored(), progress, "Exporting", len(examples)):
        folder = root / (
            hidden[example.label] + folders[example.label] if example.label else NEGATIVES_FOLDER
        )
        source = map(safe_file_name, filter(None, example.source.split("/")[:DEEPEST_SOURCE]))
        stem = safe_file_name(Path(example.name).stem or str(example.id))
        write_new(folder.joinpath(*source, stem + suffix_of(content)), io.BytesIO(content))
        written += 1
    sourced = any(each.source for each in examples)  # the table then tells which level has classes
    if sourced or any(row.group or folders[row.name] != row.name for row in classes):
        rows = [(row.name, row.group, folders[row.name]) for row in classes if not row.provisional]
        _write_table(root / GROUPS_FILE, [("class", "group", "folder"), *rows])
    if described := [(row.name, row.description) for row in classes if row.description]:
        _write_table(root / DESCRIPTIONS_FILE, [("class", "description"), *described])
    if negatives:
        (root / NEGATIVES_FOLDER).mkdir(exist_ok=True)
        _write_table(root / NEGATIVES_FOLDER / DESCRIPTIONS_FILE, zip(["description", *negatives]))
    if damaged:
        with errors_of(path):
            raise Damage(
                catalogue.damaged_examples(damaged).part, remedy=f"all the others are in {root}"
            )
    return written


def _write_table(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with (
        written_whole(path, new=True) as partial,
        partial.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        write_rows(file, rows)
