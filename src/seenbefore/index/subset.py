"""Some of a gallery's examples, or all, in memory."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.results import Example
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.model import Model
from seenbefore.store import catalogue
from seenbefore.store.catalogue import Class, Entry
from seenbefore.tuning.bursts import bursts, distinct_rows
from seenbefore.tuning.folds import NEVER, assign_folds


@dataclass(frozen=True)
class Subset:
    """`entries` and `embedded` have the same rows: the negatives first, then class by class."""

    classes: dict[int, Class]  # those that have rows here, by label
    entries: list[Entry]
    embedded: Examples

    @classmethod
    def read(
        cls,
        database: Connection,
        classes: Mapping[int, Class],
        labels: Collection[int] | None = None,
        patches: bool = True,
        copies: bool = True,
    ) -> "Subset":
        """Those `labels` of all the `classes`."""
        entries = catalogue.entries(database, labels)
        embedded = catalogue.embedded(database, labels, patches, copies)
        return cls(_present(classes, entries), entries, embedded)

    @classmethod
    def joined(cls, parts: Sequence["Subset"]) -> "Subset":
        classes = {label: row for part in parts for label, row in part.classes.items()}
        entries = [entry for part in parts for entry in part.entries]
        return cls(classes, entries, Examples.joined(part.embedded for part in parts))

    def __getitem__(self, rows: np.ndarray) -> "Subset":
        entries = [self.entries[row] for row in rows]
        return Subset(_present(self.classes, entries), entries, self.embedded[rows])

    def distinct(self, near: float) -> "Subset":
        """Less the near-copies, which would make a class seem larger and tighter than it is."""
        kept = self.distinct_rows(near)
        return self if kept.all() else self[np.flatnonzero(kept)]

    def distinct_rows(self, near: float) -> np.ndarray:
        return distinct_rows(self.embedded, [entry.fingerprint for entry in self.entries], near)

    def example(self, row: int) -> Example:
        return as_example(self.entries[row], self.classes)


class Candidates(NamedTuple):
    """The classes that a query is compared with, ready to score it. The subset's classes are
    the model's columns, so they end with those that have only a description."""

    subset: Subset
    model: Model


def as_example(entry: Entry, classes: Mapping[int, Class]) -> Example:
    label = classes[entry.label].name if entry.label in classes else None
    return Example(entry.id, label, entry.name, entry.source)


def folds_of(
    entries: list[Entry],
    classes: Mapping[int, Class],
    encoders: EncoderSet,
    embedded: Examples | None = None,
) -> np.ndarray:
    """An example cannot stand in for a new image if the encoder was trained on it, or if it is
    there because the gallery found it easy."""
    labels = np.array([entry.label for entry in entries])
    times = np.array([entry.taken for entry in entries], float)
    moments = bursts(labels, [entry.fingerprint for entry in entries], times, embedded)
    folds = assign_folds(labels, [entry.source for entry in entries], moments)
    provisional = [label for label, row in classes.items() if row.provisional]
    easy = encoders.saw([entry.digest for entry in entries]) | np.isin(labels, provisional)
    return np.where(easy, NEVER, folds)


def _present(classes: Mapping[int, Class], entries: list[Entry]) -> dict[int, Class]:
    return {entry.label: classes[entry.label] for entry in entries if entry.label != NEGATIVE}
