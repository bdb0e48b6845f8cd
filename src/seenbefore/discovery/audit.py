"""List what is probably wrong with a gallery's examples, and how to mend it."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_rows
from seenbefore.discovery.anomalies import Anomalies
from seenbefore.discovery.space import ClusteringSpace
from seenbefore.index.reader import Revision
from seenbefore.index.subset import as_example
from seenbefore.results import Finding
from seenbefore.scoring.examples import Examples, places
from seenbefore.scoring.model import Model
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.whitening import origin_of
from seenbefore.store.catalogue import Entry
from seenbefore.tuning.folds import FOLDS
from seenbefore.tuning.validation import held_out
from seenbefore.wording import argument, count

AT_ONCE, COMPARED = 6000, 3  # examples


def audit(revision: Revision) -> Iterator[Finding]:
    path, settings = revision.path, revision.fit.settings
    if not (numbers := [number for number in revision.classes if revision.sizes[number]]):
        return
    classes = [revision.classes[number] for number in numbers]
    sizes = np.array([revision.sizes[number] for number in numbers])
    entries, points = _points(revision, numbers, sizes)
    examples = [as_example(entry, revision.classes) for entry in entries]
    names, labels = [row.name for row in classes], np.repeat(np.arange(len(sizes)), sizes)
    found = Anomalies(points, labels)

    def pair_of(a: int, b: int) -> tuple[np.ndarray, Examples]:
        """Two classes' rows, and all that the gallery knows of them."""
        rows = np.flatnonzero((labels == a) | (labels == b))
        return rows, revision.read([numbers[a], numbers[b]]).embedded

    def nearest(row: int, among: np.ndarray) -> list[int]:
        order = np.flatnonzero(among)[np.argsort(-(points[among] @ points[row]))]
        return [examples[each].id for each in order[:COMPARED]]

    gallery = argument(path)
    same_classes = [
        both for both in found.same_classes() if not _told_apart(pair_of(*both)[1], settings)
    ]
    sound = ~np.isin(np.arange(len(labels)), list(found.mislabelled))
    repeats = [
        found.worse_first(row, twin)
        for row, twin in found.duplicates([entry.fingerprint for entry in entries])
    ]
    # A move would only bring the two copies together.
    in_two_classes = {(a, labels[b]) for pair in repeats for a, b in (pair, pair[::-1])}
    for row, label in found.mislabelled.items():
        if tuple(sorted((labels[row], label))) in same_classes or (row, label) in in_two_classes:
            continue
        rows, embedded = pair_of(labels[row], label)
        query, rivals = embedded[rows == row], embedded[sound[rows]]
        if len(rivals) and _named(query, rivals, settings) == query.labels[0]:
            continue  # the gallery sees a detail that the plain vectors miss
        example, to = examples[row], names[label]
        message = f"{example.full_name} looks like {to!r}."
        fix = ("move", gallery, str(example.id), f"--to={to}")
        likes = nearest(row, labels == label)
        yield Finding("mislabelled", message, [example.id], [names[labels[row]], to], fix, likes)
    for row, twin in repeats:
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
        rest = nearest(rows[0], (labels == label) & ~np.isin(np.arange(len(labels)), rows))
        yield Finding("two classes", message, ids, [name, free], move, rest)


def _points(
    revision: Revision, classes: list[int], sizes: np.ndarray
) -> tuple[list[Entry], np.ndarray]:
    """Read in batches, since only the narrowed vectors of a large gallery fit in memory."""
    batches = [[classes[i] for i in rows] for rows in class_rows((sizes.cumsum() - 1) // AT_ONCE)]
    read = partial(revision.read, patches=False)
    parts = (read(batch).embedded for batch in batches)
    sample = Examples.joined(part[np.arange(0, len(part), len(batches))] for part in parts)
    space, entries, points = ClusteringSpace.unlearnt(sample), [], []
    for part in map(read, batches):
        entries += part.entries
        points.append(space(part.embedded.vectors))
    return entries, np.vstack(points)


def _named(query: Examples, examples: Examples, settings: Settings) -> int:
    return int(Model.fit(examples, settings, origin_of(examples)).score(query).best[0])


def _told_apart(both: Examples, settings: Settings) -> bool:
    """Look-alikes that differ in one detail are close, yet the gallery names them right."""
    if np.unique(both.labels, return_counts=True)[1].min() < priors.FEWEST_TO_TELL:
        return False
    tried = held_out(both, places(both.labels) % FOLDS, settings, most=20)
    right = np.concatenate([scores.best == both.labels[rows] for rows, scores in tried])
    return bool(right.mean() >= priors.TOLD_APART)
