"""List what is probably wrong with a gallery's examples, and how to mend it."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from seenbefore.arrays import class_rows
from seenbefore.gallery.results import Finding
from seenbefore.gallery.selection import all_examples
from seenbefore.gallery.shelf import reading_at
from seenbefore.gallery.upkeep import fitted
from seenbefore.openworld.audit import Audit
from seenbefore.openworld.space import Space
from seenbefore.scoring.examples import Examples, places
from seenbefore.scoring.folds import FOLDS
from seenbefore.scoring.metric import origin_of
from seenbefore.scoring.model import Model
from seenbefore.scoring.protocol import Settings
from seenbefore.scoring.validation import held_out
from seenbefore.store import catalogue
from seenbefore.store.database import reading
from seenbefore.store.state import revision
from seenbefore.wording import count

FEWEST_TO_TELL, TOLD_APART = 3, 0.9
AT_ONCE = 6000  # examples


def audit(path: Path) -> Iterator[Finding]:
    with reading(path) as database:
        settings, opened = fitted(database, path).fit.settings, revision(database)
        by_id = catalogue.classes(database)
        numbers, classes = list(by_id), list(by_id.values())
        examples, sketches = all_examples(database, numbers), catalogue.sketches(database, numbers)
        sizes = np.array([*map(catalogue.sizes(database).get, numbers)])
        whole = catalogue.embedded(database, numbers) if len(examples) <= AT_ONCE else None
    points = (
        Space.unlearnt(whole)(whole.vectors) if whole else _points(path, opened, numbers, sizes)
    )
    names, labels = [row.name for row in classes], np.repeat(np.arange(len(sizes)), sizes)
    found = Audit(points, labels)

    def pair_of(a: int, b: int) -> tuple[np.ndarray, Examples]:
        """Two classes' rows, and all that the gallery knows of them."""
        rows = np.flatnonzero((labels == a) | (labels == b))
        if whole:
            return rows, whole[rows]
        with reading_at(path, opened) as database:
            return rows, catalogue.embedded(database, [numbers[a], numbers[b]])

    # A gallery's name must not pass for an option.
    gallery = f"./{path}" if str(path).startswith("-") else str(path)

    same_classes = [
        both for both in found.same_classes() if not _told_apart(pair_of(*both)[1], settings)
    ]
    sound = ~np.isin(np.arange(len(labels)), list(found.mislabelled))
    for row, label in found.mislabelled.items():
        if tuple(sorted((labels[row], label))) in same_classes:
            continue
        rows, embedded = pair_of(labels[row], label)
        query, rivals = embedded[rows == row], embedded[sound[rows]]
        if len(rivals) and _named(query, rivals, settings) == query.labels[0]:
            continue  # the gallery sees a detail that the plain vectors miss
        example, to = examples[row], names[label]
        message = f"{example.full_name} looks like {to!r}."
        fix = ("move", gallery, str(example.id), f"--to={to}")
        yield Finding("mislabelled", message, [example.id], [names[labels[row]], to], fix)
    for row, twin in found.duplicates(sketches):
        pair = examples[row], examples[twin]
        message = f"{pair[0].full_name} nearly repeats {pair[1].full_name}."
        fix = ("remove", gallery, "--example", str(pair[0].id))
        yield Finding("duplicate", message, [e.id for e in pair], [names[labels[row]]], fix)
    for both in same_classes:
        lesser, kept = sorted(both, key=lambda c: (not classes[c].provisional, sizes[c], -c))
        shown = [examples[int(np.searchsorted(labels, label))].id for label in (lesser, kept)]
        a, b = names[lesser], names[kept]
        merge = ("merge", gallery, f"--into={b}", *["--"] * a.startswith("-"), a)
        yield Finding("same class", f"{a!r} and {b!r} look like one class.", shown, [a, b], merge)
    for label, rows in found.mixed_classes():
        name, ids = names[label], [examples[row].id for row in rows]
        free = next(new for n in itertools.count(2) if (new := f"{name[:240]} {n}") not in names)
        message = f"{name!r} looks like two classes: {count(len(ids), 'example')} stand apart."
        move = ("move", gallery, *map(str, ids), f"--to={free}")
        yield Finding("two classes", message, ids, [name, free], move)


def _points(
    path: Path, opened: tuple[int, str], classes: list[int], sizes: np.ndarray
) -> np.ndarray:
    """Read in batches, since only the narrowed vectors of a large gallery fit in memory."""
    batches = [[classes[i] for i in rows] for rows in class_rows((sizes.cumsum() - 1) // AT_ONCE)]

    def read() -> Iterator[Examples]:
        for batch in batches:
            with reading_at(path, opened) as database:
                part = catalogue.embedded(database, batch, patches=False, copies=False)
            yield part

    sample = Examples.joined(part[np.arange(0, len(part), len(batches))] for part in read())
    space = Space.unlearnt(sample)
    return np.vstack([space(part.vectors) for part in read()])


def _named(query: Examples, examples: Examples, settings: Settings) -> int:
    return int(Model.fit(examples, settings, origin_of(examples)).score(query).best[0])


def _told_apart(both: Examples, settings: Settings) -> bool:
    """Look-alikes that differ in one detail are close, yet the gallery names them right."""
    if np.unique(both.labels, return_counts=True)[1].min() < FEWEST_TO_TELL:
        return False
    tried = held_out(both, places(both.labels) % FOLDS, settings, most=20)
    right = np.concatenate([scores.best == both.labels[rows] for rows, scores in tried])
    return bool(right.mean() >= TOLD_APART)
