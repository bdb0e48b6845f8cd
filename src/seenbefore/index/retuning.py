"""When a gallery tunes itself, and the sample of it that a tuning sees."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import Embedding
from seenbefore.encoders.phrases import Phrasebook
from seenbefore.errors import SeenBeforeError
from seenbefore.images.decode import decode
from seenbefore.index.subset import folds_of
from seenbefore.index.texts import embedded_phrases, needs_text, phrases_of
from seenbefore.parallel import ordered_map
from seenbefore.progress import Progress
from seenbefore.scoring.examples import NEGATIVE
from seenbefore.store import catalogue, state, worn_copies
from seenbefore.store.serialisation import Preferences, Tuning
from seenbefore.tuning.calibration import Goal
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.tuner import Effort, Tuner, sample_rows


class Retuned(NamedTuple):
    """A new tuning, with embeddings that were made for it."""

    encoders: EncoderSet
    tuning: Tuning
    embeddings: dict[int, Embedding]  # by example
    worn: dict[int, Embedding]  # the first worn copies of some
    phrases: dict[str, np.ndarray]


@dataclass(frozen=True)
class TuningSample:
    """What tuning needs from the file, read at once so that no lock is held meanwhile."""

    files: dict[int, bytes]  # by example
    labels: np.ndarray
    folds: np.ndarray
    size: tuple[int, int]
    phrases: dict[int, list[str]] = field(default_factory=dict)  # of all classes, by label
    embedded: dict[str, np.ndarray] = field(default_factory=dict)  # phrases that need no more work
    needs_text: bool = False

    @classmethod
    def read(cls, database: Connection, encoders: EncoderSet) -> "TuningSample":
        classes, sizes = catalogue.classes(database), catalogue.sizes(database)
        if (needed := needs_text(database)) and encoders.head:
            raise SeenBeforeError(f"{encoders.name} is a meta-classifier, and takes no description")
        files, labels, folds = {}, np.zeros(0, int), np.zeros(0, int)
        if size_of(sizes)[1]:
            entries = catalogue.entries(database)
            labels, folds = (
                np.array([e.label for e in entries]),
                folds_of(entries, classes, encoders),
            )
            rows = sample_rows(labels, folds)
            files = catalogue.images(database, [entries[row].id for row in rows])
            labels, folds = labels[rows], folds[rows]
        phrases, embedded = phrases_of(classes, sizes), state.texts(database).vectors
        return cls(files, labels, folds, size_of(sizes), phrases, embedded, needed)

    def tune(
        self,
        encoders: EncoderSet,
        effort: Effort,
        progress: Progress,
        any_orientation: bool = False,
    ) -> Retuned:
        if not self.files:
            tuning = Tuning(TunedConfig.for_descriptions(), *self.size)
            return Retuned(encoders, tuning, {}, {}, self.embedded)
        images = list(ordered_map(decode, self.files.values()))
        book = Phrasebook(self.embedded, progress)
        sampled = {n: self.phrases[n] for n in self.phrases.keys() & set(self.labels.tolist())}
        offered = partial(embedded_phrases, sampled, book)
        tuner = Tuner(encoders, images, self.labels, self.folds, progress, any_orientation, offered)
        config = tuner.tune(effort, self.needs_text)
        ids = list(self.files)
        made, worn = (
            {ids[row]: each for row, each in tuner.views.embeddings(config.features, kind).items()}
            for kind in (False, True)
        )
        tuning = Tuning(config, *self.size, len(self.phrases), small_only=effort == "small")
        return Retuned(encoders, tuning, made, worn, book.known)


def effort_of(preferences: Preferences, small_only: bool = False) -> Effort:
    if preferences.fast or preferences.best:
        return "fast" if preferences.fast else "best"
    return "small" if small_only else "usual"


def tuned(
    database: Connection, progress: Progress, retuned: Retuned | None, may_tune: bool
) -> tuple[Tuning, Retuned | None]:
    """The tuning to fit with, stored; and if it is new, what came with it."""
    encoders, preferences = state.encoders(database), state.preferences(database)
    tuning, sizes = retuned.tuning if retuned else state.tuning(database), catalogue.sizes(database)
    fixed = preferences.goal.kind == "threshold"  # it means nothing on another tuning's scale
    lacks_text = tuning and not tuning.config.text_gain and needs_text(database)
    if lacks_text and fixed and not retuned:
        raise SeenBeforeError(
            "a description needs a further encoder, and your own threshold would not hold with "
            "it; run tune --balanced first"
        )
    # Between examples and descriptions alone, nothing carries over.
    changes_kind = tuning and bool(tuning.classes) != bool(size_of(sizes)[1])
    if (
        tuning is None
        or lacks_text
        or changes_kind
        or (not fixed and _due(database, tuning, may_tune))
    ):
        effort = effort_of(preferences, bool(tuning and tuning.small_only))
        sample = TuningSample.read(database, encoders)
        retuned = sample.tune(encoders, effort, progress, preferences.any_orientation)
        tuning = retuned.tuning
    if retuned:
        state.put_tuning(database, tuning)
        state.put(database, "fit", None)
        catalogue.replace_embeddings(database, retuned.embeddings)
        for example, copy in retuned.worn.items():
            worn_copies.put(database, (example, 0), copy)
        if fixed or (changes_kind and preferences.in_the_field):
            goal, there = Goal() if fixed else preferences.goal, preferences.in_the_field
            there = None if changes_kind else there
            state.put_preferences(database, replace(preferences, goal=goal, in_the_field=there))
    return tuning, retuned


def _due(database: Connection, tuning: Tuning, may_tune: bool) -> bool:
    if tuning.examples > priors.SELF_TUNING_EXAMPLES:
        return False
    return (may_tune and outgrown(tuning, catalogue.sizes(database))) or newly_named(
        database, tuning
    )


def newly_named(database: Connection, tuning: Tuning) -> bool:
    """Whether the strong encoder lost its contest without the names that most classes now have."""
    if not tuning.config.contest or tuning.config.text_gain:
        return False
    sizes = catalogue.sizes(database)
    named = len(phrases_of(catalogue.classes(database), sizes))
    return named >= max(2 * tuning.named, size_of(sizes)[1] / 2)


def names_matter(database: Connection) -> bool:
    """Whether a change of names, groups or descriptions calls for a refit."""
    tuning = state.tuning(database)
    return bool(tuning and (tuning.config.text_gain or newly_named(database, tuning)))


def outgrown(tuning: Tuning, sizes: Counter[int]) -> bool:
    examples, classes = size_of(sizes)
    return bool(classes) and (examples >= 2 * tuning.examples or classes >= 2 * tuning.classes)


def size_of(sizes: Counter[int]) -> tuple[int, int]:
    """The number of examples, and of the classes that have some."""
    return sizes.total(), len(sizes.keys() - {NEGATIVE})
