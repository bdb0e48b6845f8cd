"""Gather what to train on, from a folder or a gallery."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.files import PathLike
from seenbefore.images.decode import decode, full_size
from seenbefore.images.duplicates import digest
from seenbefore.images.reduced import ReducedCopy
from seenbefore.index.subset import folds_of
from seenbefore.inputs.boxes import Boxes
from seenbefore.inputs.items import Item
from seenbefore.inputs.labels import Labeller, groups_in
from seenbefore.inputs.stream import ItemStream
from seenbefore.names import as_text
from seenbefore.parallel import ordered_map
from seenbefore.progress import Progress, counted
from seenbefore.results import Problem
from seenbefore.store import catalogue, state
from seenbefore.store.catalogue import Class
from seenbefore.training.dataset import Dataset, even_sample
from seenbefore.tuning.bursts import bursts
from seenbefore.tuning.folds import assign_folds


def gallery_dataset(database: Connection) -> Dataset:
    entries, classes = catalogue.entries(database), catalogue.classes(database)
    folds = folds_of(entries, classes, state.encoders(database))
    labels = np.array([entry.label for entry in entries])
    rows = np.flatnonzero(np.isin(labels, [n for n, c in classes.items() if not c.provisional]))
    rows = rows[even_sample(labels[rows])]
    chosen = [entries[row] for row in rows]
    files = catalogue.images(database, [entry.id for entry in chosen])
    copies = [ReducedCopy(e.digest, e.copy_digest, e.fingerprint, files[e.id]) for e in chosen]
    data = _dataset(
        [classes[e.label] for e in chosen], copies, folds[rows], {e.name for e in chosen}
    )
    return replace(data, examples=list(files))


def folder_dataset(folder: Path, level: int | None, progress: Progress) -> Dataset:
    groups = groups_in([folder])
    found = Labeller(level=level)(list(ItemStream(folder)), [folder], groups)
    items, failed = found.items, found.failed
    items.sort(key=lambda item: item.label or "")
    items = [items[row] for row in even_sample(_numbered([item.label for item in items]))]
    reduced = counted(ordered_map(Item.reduced, items), progress, "Reading", len(items))
    kept: dict[bytes, tuple[Item, ReducedCopy]] = {}  # by digest, so that a repeat counts once
    for item, copy in zip(items, reduced, strict=True):
        if isinstance(copy, ImageError):
            failed.append(Problem(item.place, str(copy)))
        else:
            kept.setdefault(copy.digest, (item, copy))
    if not kept:
        cause = f"; {failed[0].image}: {failed[0].cause}" if failed else ""
        raise SeenBeforeError(f"found no images to train on in {folder}{cause}")
    used, copies = zip(*kept.values(), strict=True)
    group_of = {name.casefold(): group for name, group in groups.of_class.items()}
    classes = [Class(item.label, group_of.get(item.label.casefold())) for item in used]
    sources, fingerprints = [item.source for item in used], [c.fingerprint for c in copies]
    labels, times = _numbered(classes), [copy.taken for copy in copies]
    folds = assign_folds(
        labels, sources, bursts(labels, fingerprints, np.array(times, float), None)
    )
    names = {as_text(Path(item.place).name) for item in used}
    return replace(_dataset(classes, copies, folds, names), failed=failed)


def with_boxes(data: Dataset, source: PathLike, progress: Progress) -> Dataset:
    """Images are matched by their pixels, so a gallery's examples find their boxes too."""
    path = (marks := Boxes(source)).path
    wanted = [image for image in marks.images() if as_text(image.name) in data.file_names]
    listed = {image: own for image in wanted if (own := marks.of(image))}

    def measure(image: Path) -> tuple[bytes, np.ndarray]:
        try:
            pixels = digest(decode(image, exact=True))
        except ImageError as error:
            raise SeenBeforeError(f"{path} lists {image}: {error}") from None
        size = cache(partial(full_size, image))
        return pixels, np.array([marked.in_fractions(size) for marked in listed[image]])

    measured = dict(counted(ordered_map(measure, listed), progress, "Boxes", len(listed)))
    digests = (original for original, _ in data.digests)
    boxes = {row: measured[each] for row, each in enumerate(digests) if each in measured}
    if not boxes:
        raise SeenBeforeError(f"{path} has no box for any of the images to train on")
    return replace(data, boxes=boxes)


def _numbered(keys: list) -> np.ndarray:
    """In order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)


def _dataset(
    classes: list[Class], images: Sequence[ReducedCopy], folds: np.ndarray, file_names: set[str]
) -> Dataset:
    distinct = list(dict.fromkeys(classes))
    return Dataset(
        [row.name for row in distinct],
        [row.group for row in distinct],
        _numbered(classes),
        folds,
        [image.file for image in images],
        [image.fingerprint for image in images],
        [(image.digest, image.copy_digest) for image in images],
        file_names,
    )
