"""A folder of labelled test images, embedded for one or more galleries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.arrays import unit
from seenbefore.encoders.features import Embedding
from seenbefore.errors import SeenBeforeError
from seenbefore.images.duplicates import digest, fingerprint, fingerprint_vectors
from seenbefore.index.predictor import Predictor
from seenbefore.index.reader import Revision
from seenbefore.index.subset import Subset, folds_of
from seenbefore.inputs.items import Item
from seenbefore.inputs.labels import Labeller, groups_in
from seenbefore.inputs.stream import ItemStream, Subjects
from seenbefore.progress import Progress, counted
from seenbefore.results import Example
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.store.catalogue import Class

Answering = tuple[int, Embedding]  # see `Embedded.answering`


class Case(NamedTuple):
    """One gallery to evaluate."""

    revision: Revision
    subset: Subset  # all of it, or of a large one the part that the evaluation needs
    queries: Examples | None = None  # the test images, with its labels; None: cross-validate
    answering: Sequence[Answering] = ()  # for each test image

    @property
    def classes(self) -> dict[int, Class]:
        """In the order of the columns. A description can be tried only on test images."""
        return self.subset.classes | ({} if self.queries is None else self.revision.described)

    def columns(self, labels: np.ndarray) -> np.ndarray:
        """-1 for no class."""
        places = {label: column for column, label in enumerate(self.classes)}
        return np.array([places.get(label, -1) for label in labels.tolist()], int)

    @property
    def folds(self) -> np.ndarray:
        subset = self.subset
        return folds_of(subset.entries, subset.classes, self.revision.encoders, subset.embedded)


class _TestImage(NamedTuple):
    item: Item
    digest: bytes
    fingerprint: bytes
    embeddings: list[Embedding]  # for each gallery
    answering: list[Answering]


@dataclass
class TestSet:
    """Images that any of the galleries has as an example are left out for all of them."""

    items: list[Item] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    duplicates: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(
        cls,
        folder: Path,
        subjects: Subjects | None,
        labeller: Labeller,
        revisions: list[Revision],
        progress: Progress,
    ) -> "TestSet":
        if not folder.is_dir():
            raise SeenBeforeError(
                f"{folder} is not a folder; give one with a subfolder for each class"
            )
        given = labeller.given.following(folder) if labeller.given else folder
        stream = ItemStream(given, subjects, subjects_only=True)
        found = labeller(list(stream), [folder], groups_in([folder]))
        items, problems = found.items, found.failed
        if problems and not items:
            raise SeenBeforeError(f"{folder} has no image to test on. {': '.join(problems[0])}")
        test = cls(failed=dict(problems), notes=[*found.notes, *stream.notes])
        images = list(test._embed(items, revisions, progress))
        names, subsets = {image.item.label for image in images}, []
        for number, revision in enumerate(revisions):
            named = [label for label, row in revision.classes.items() if row.name in names]
            asked = Examples.of_queries(i.embeddings[number] for i in images) if images else None
            subsets.append(revision.covering(named, asked))
            repeated = _repeats(subsets[-1], images, number)
            for row, example in repeated.items():
                test.duplicates[str(images[row].item)] = example.full_name
            images = [image for row, image in enumerate(images) if row not in repeated]
        test.items = [image.item for image in images]
        for number, (revision, subset) in enumerate(zip(revisions, subsets, strict=True)):
            ids = {row.name: label for label, row in (subset.classes | revision.described).items()}
            labels = np.array([ids.get(item.label or "", NEGATIVE) for item in test.items], int)
            embeddings = [image.embeddings[number] for image in images]
            queries = Examples.stack(labels, embeddings) if images else subset.embedded[:0]
            answering = [image.answering[number] for image in images]
            test.cases.append(Case(revision, subset, queries, answering))
        return test

    def _embed(
        self, items: list[Item], revisions: list[Revision], progress: Progress
    ) -> Iterator[_TestImage]:
        runs = zip(*(Predictor(r).embedded(items, whole=True) for r in revisions), strict=True)
        for row in counted(runs, progress, "Testing", len(items)):
            item, image = row[0].item, row[0].image
            if errors := [each.error for each in row if each.error]:
                self.failed[str(item)] = str(errors[0])
            elif image:
                whole = [each.embedding for each in row]
                early = [(spared, own.embedding) for spared, own in (e.answering for e in row)]
                yield _TestImage(item, digest(image), fingerprint(image), whole, early)


def _repeats(subset: Subset, images: list[_TestImage], gallery: int) -> dict[int, Example]:
    """The rows of the images that repeat an example, perhaps resized or recompressed."""
    if not subset.entries:
        return {}
    digests = {entry.digest: row for row, entry in enumerate(subset.entries)}
    fingerprints = fingerprint_vectors([entry.fingerprint for entry in subset.entries])

    def original(image: _TestImage) -> int | None:
        if image.digest in digests:
            return digests[image.digest]
        correlations = fingerprints @ fingerprint_vectors([image.fingerprint])[0]
        alike = np.flatnonzero(correlations > priors.SAME_FINGERPRINT)
        cosines = unit(subset.embedded.vectors[alike]) @ unit(image.embeddings[gallery].vector)
        return alike[cosines.argmax()] if (cosines > priors.SAME_EMBEDDING).any() else None

    rows = enumerate(map(original, images))
    return {row: subset.example(found) for row, found in rows if found is not None}
