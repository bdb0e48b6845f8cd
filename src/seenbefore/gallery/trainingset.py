"""Gather what to train on, from a folder or a gallery."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.gallery.enrolment import prepare
from seenbefore.gallery.labelling import by_folder, groups_in
from seenbefore.gallery.names import as_text
from seenbefore.gallery.results import Problem
from seenbefore.gallery.toolkit import Toolkit
from seenbefore.gallery.upkeep import folds_of
from seenbefore.images.boxes import Boxes
from seenbefore.images.decode import decode
from seenbefore.images.find import Finder, Found
from seenbefore.images.likeness import digest
from seenbefore.parallel import THREADS, ordered_map
from seenbefore.progress import Progress, counted
from seenbefore.scoring.folds import assign_folds
from seenbefore.store import catalogue
from seenbefore.store.catalogue import Class, NewImage
from seenbefore.training.data import TrainingSet, even_sample


@dataclass(frozen=True)
class Material:
    data: TrainingSet
    file_names: set[str]
    examples: list[int] = field(default_factory=list)  # each row's id, if it is a gallery's
    failed: list[Problem] = field(default_factory=list)

    @classmethod
    def of_gallery(cls, database: Connection) -> "Material":
        entries, classes = catalogue.entries(database), catalogue.classes(database)
        folds = folds_of(database, entries, Toolkit.of(database))
        labels = np.array([entry.label for entry in entries])
        rows = np.flatnonzero(np.isin(labels, [n for n, c in classes.items() if not c.provisional]))
        rows = rows[even_sample(labels[rows])]
        chosen = [entries[row] for row in rows]
        images = [catalogue.stored(database, entry.id) for entry in chosen]
        data = _training_set([classes[entry.label] for entry in chosen], images, folds[rows])
        return cls(data, {entry.name for entry in chosen}, [entry.id for entry in chosen])

    @classmethod
    def of_folder(cls, folder: Path, progress: Progress) -> "Material":
        groups = groups_in([folder])
        found, failed = by_folder(list(Finder().find(folder)), groups)
        found.sort(key=lambda each: each.label or "")
        found = [found[row] for row in even_sample(_numbered([each.label for each in found]))]
        prepared = ordered_map(prepare, (each.found for each in found), THREADS)
        kept = {}  # by digest, so that a repeated image counts once
        for each, new in zip(
            found, counted(prepared, progress, "Reading", len(found)), strict=True
        ):
            if isinstance(new, ImageError):
                failed.append(Problem(each.place, str(new)))
            elif new.digest not in kept:
                kept[new.digest] = each, new
        if not kept:
            cause = f"; {failed[0].image}: {failed[0].cause}" if failed else ""
            raise SeenBeforeError(f"found no images to train on in {folder}{cause}")
        labelled, images = zip(*kept.values(), strict=True)
        group_of = {name.casefold(): group for name, group in groups.of_class.items()}
        classes = [Class(each.label, group_of.get(each.label.casefold())) for each in labelled]
        sources, sketches = [each.source for each in labelled], [new.sketch for new in images]
        folds = assign_folds(_numbered(classes), sources, sketches)
        names = {as_text(Path(each.place).name) for each in labelled}
        return cls(_training_set(classes, list(images), folds), names, failed=failed)

    def with_boxes(self, path: Path, progress: Progress) -> "Material":
        """Images are matched by their pixels, so a gallery's examples find their boxes too."""
        marks = Boxes(path)
        wanted = [image for image in marks.images() if as_text(image.name) in self.file_names]
        listed = {image: marks.of(image) for image in wanted}

        def measure(image: Path) -> tuple[bytes, np.ndarray]:
            try:
                pixels = digest(decode(Found(image), exact=True))
            except ImageError as error:
                raise SeenBeforeError(f"{path} lists {image}: {error}") from None
            return pixels, np.array([marked.in_fractions(image) for marked in listed[image]])

        measured = dict(
            counted(ordered_map(measure, listed, THREADS), progress, "Boxes", len(listed))
        )
        digests = (original for original, _ in self.data.digests)
        boxes = {row: measured[each] for row, each in enumerate(digests) if each in measured}
        if not boxes:
            raise SeenBeforeError(f"{path} has no box for any of the images to train on")
        return replace(self, data=replace(self.data, boxes=boxes))


def _numbered(keys: list) -> np.ndarray:
    """In order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)


def _training_set(classes: list[Class], images: list[NewImage], folds: np.ndarray) -> TrainingSet:
    distinct = list(dict.fromkeys(classes))
    return TrainingSet(
        [row.name for row in distinct],
        [row.group for row in distinct],
        _numbered(classes),
        folds,
        [image.file for image in images],
        [image.sketch for image in images],
        [(image.digest, image.copy_digest) for image in images],
    )
