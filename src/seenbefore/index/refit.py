"""The one refit: keep all that a gallery derives from its examples in step with them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.encoders.custom import name_hash
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import Embedding
from seenbefore.encoders.phrases import Phrasebook
from seenbefore.encoders.registry import TEXT_TOWER
from seenbefore.errors import SeenBeforeError
from seenbefore.images.decode import decode
from seenbefore.index.centroid_index import is_large, neighbourhoods
from seenbefore.index.fitter import embed_empty_frames, fitter, keep_worn_copies
from seenbefore.index.subset import Subset, folds_of
from seenbefore.index.texts import embedded_phrases, fit_texts, needs_text, phrases_of
from seenbefore.parallel import THREADS, ordered_map
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import NEGATIVE
from seenbefore.scoring.scorers import copies_needed
from seenbefore.store import catalogue, centres, state, worn_copies
from seenbefore.store.database import reading
from seenbefore.store.serialisation import Preferences, Tuning
from seenbefore.tuning.calibration import Goal
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.fitting import Fit
from seenbefore.tuning.tuner import Effort, Tuner, sample_rows

FILES_AT_ONCE = 256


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
        texts = phrases_of(classes, sizes), state.texts(database).vectors, needs_text(database)
        if texts[-1] and encoders.head:
            raise SeenBeforeError(
                f"{encoders.name} has a meta-classifier, so it takes no description"
            )
        if not _size(sizes)[1]:
            return cls({}, np.zeros(0, int), np.zeros(0, int), _size(sizes), *texts)
        entries = catalogue.entries(database)
        labels = np.array([entry.label for entry in entries])
        folds = folds_of(entries, classes, encoders)
        rows = sample_rows(labels, folds)
        files = catalogue.images(database, [entries[row].id for row in rows])
        return cls(files, labels[rows], folds[rows], _size(sizes), *texts)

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
        images = list(ordered_map(decode, self.files.values(), THREADS))
        book = Phrasebook(self.embedded, progress)
        sampled = {n: self.phrases[n] for n in self.phrases.keys() & set(self.labels.tolist())}
        offered = partial(embedded_phrases, sampled, book)
        tuner = Tuner(encoders, images, self.labels, self.folds, progress, any_orientation, offered)
        config = tuner.tune(effort, self.needs_text)
        made = dict(zip(self.files, tuner.embeddings(config.features), strict=False))
        ids = list(self.files)
        worn = {ids[row]: copy for row, copy in tuner.worn_embeddings(config.features).items()}
        tuning = Tuning(config, *self.size, len(self.phrases), small_only=effort == "small")
        return Retuned(encoders, tuning, made, worn, book.known)


def effort_of(preferences: Preferences, small_only: bool = False) -> Effort:
    if preferences.fast or preferences.best:
        return "fast" if preferences.fast else "best"
    return "small" if small_only else "usual"


def refit(
    database: Connection, progress: Progress, retuned: Retuned | None = None, may_tune: bool = False
) -> bool:
    """Inside the caller's transaction. True if the gallery now has a new tuning."""
    classes, sizes = catalogue.classes(database), catalogue.sizes(database)
    if not classes:
        for key in ("tuning", "fit", "texts"):
            state.put(database, key, None)
        catalogue.replace_embeddings(database, {})
        if (preferences := state.preferences(database)).in_the_field:
            state.put_preferences(database, replace(preferences, in_the_field=None))
        return False
    tuning, retuned = _tuned(database, progress, retuned, may_tune)
    encoders, preferences = state.encoders(database), state.preferences(database)
    config = tuning.config
    settings = config.settings_for(sizes.total() or 1, preferences.scoring, encoders.head)
    embedder = Embedder(encoders, config.features)
    _embed_missing(database, embedder, copies_needed(settings), progress)
    if encoders.custom:
        seen = set(encoders.custom.trained_on)
        catalogue.mark_trained(
            database, [n for n, c in classes.items() if name_hash(c.name) in seen]
        )
    if large := is_large(sizes, settings):
        centres.fill(database)
    texts = None
    if config.text_gain:
        book = Phrasebook(retuned.phrases if retuned else state.texts(database).vectors, progress)
        texts = fit_texts(database, config.text_gain, book, large)
        settings = replace(settings, names=texts.names)
    state.put_texts(database, texts)

    earlier = state.fit(database)
    counts = *_size(sizes), sizes[NEGATIVE], len(texts.phrases) if texts else 0
    if large and earlier and earlier.settings == settings and _still_serves(earlier, counts):
        return bool(retuned)
    if tuning.classes:
        if (frames := state.frames(database)) is None:
            state.put_frames(database, frames := embed_empty_frames(embedder))
        progress("Setting the threshold", 0, None)
        subset = Subset.read(database, classes, neighbourhoods(database) if large else None)
        images = partial(catalogue.images, database)
        worn = partial(keep_worn_copies, database, embedder, progress)
        fitting = fitter(subset, config, embedder, frames, images, worn)
        fit = fitting.fit(settings, preferences.goal, preferences.in_the_field)
    else:
        fit = Fit.of_descriptions(TEXT_TOWER.width, preferences.goal, preferences.in_the_field)
    state.put_fit(database, replace(fit, sizes=counts))
    return bool(retuned)


def _tuned(
    database: Connection, progress: Progress, retuned: Retuned | None, may_tune: bool
) -> tuple[Tuning, Retuned | None]:
    """The tuning to fit with, stored; and if it is new, what came with it."""
    encoders, preferences = state.encoders(database), state.preferences(database)
    tuning, sizes = retuned.tuning if retuned else state.tuning(database), catalogue.sizes(database)
    fixed = preferences.goal.kind == "threshold"  # it means nothing on another tuning's scale
    blind = tuning and not tuning.config.text_gain and needs_text(database)
    if blind and fixed and not retuned:
        raise SeenBeforeError(
            "a description needs a further encoder, and your own threshold would not hold with "
            "it; run tune --balanced first"
        )
    # Between examples and descriptions alone, nothing carries over.
    turned = tuning and bool(tuning.classes) != bool(_size(sizes)[1])
    if tuning is None or blind or turned or (may_tune and not fixed and _due(database, tuning)):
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
        if fixed or (turned and preferences.in_the_field):
            goal, there = Goal() if fixed else preferences.goal, preferences.in_the_field
            there = None if turned else there
            state.put_preferences(database, replace(preferences, goal=goal, in_the_field=there))
    return tuning, retuned


def _due(database: Connection, tuning: Tuning) -> bool:
    grown = outgrown(tuning, catalogue.sizes(database)) or newly_named(database, tuning)
    return grown and tuning.examples <= priors.SELF_TUNING_EXAMPLES


def newly_named(database: Connection, tuning: Tuning) -> bool:
    """Whether the strong encoder lost its contest without the names that most classes now have."""
    if not tuning.config.contest or tuning.config.text_gain:
        return False
    sizes = catalogue.sizes(database)
    named = len(phrases_of(catalogue.classes(database), sizes))
    return named >= max(2 * tuning.named, _size(sizes)[1] / 2)


def names_matter(database: Connection) -> bool:
    """Whether a change of names, groups or descriptions calls for a refit."""
    tuning = state.tuning(database)
    return bool(tuning and (tuning.config.text_gain or newly_named(database, tuning)))


def embed_stored(
    path: Path, examples: list[int], embedder: Embedder, copies: int, progress: Progress
) -> dict[int, Embedding]:
    """Those of the examples that still exist, read a few at a time so that writers get a turn."""

    def pairs() -> Iterator[tuple[int, Embedding]]:
        for start in range(0, len(examples), FILES_AT_ONCE):
            with reading(path) as database:
                files = catalogue.images(database, examples[start : start + FILES_AT_ONCE])
            yield from zip(files, embedder.embeddings(files.values(), copies), strict=True)

    return dict(counted(pairs(), progress, "Embedding", len(examples)))


def _embed_missing(
    database: Connection, embedder: Embedder, copies: int, progress: Progress
) -> None:
    if missing := catalogue.unembedded(database, copies):
        files = (file for each in missing for file in catalogue.images(database, [each]).values())
        made = counted(embedder.embeddings(files, copies), progress, "Embedding", len(missing))
        for example, embedding in zip(missing, made, strict=True):
            catalogue.put_embedding(database, example, embedding)


def outgrown(tuning: Tuning, sizes: Counter[int]) -> bool:
    examples, classes = _size(sizes)
    return bool(classes) and (examples >= 2 * tuning.examples or classes >= 2 * tuning.classes)


def _still_serves(fit: Fit, counts: tuple[int, ...]) -> bool:
    """One class more or less does not move a large gallery's whitening or threshold."""
    pairs = zip_longest(counts, fit.sizes, fillvalue=0)
    steady = all(abs(now - then) <= priors.REFIT_SHARE * then for now, then in pairs)
    return steady and not fit.predates_wear


def _size(sizes: Counter[int]) -> tuple[int, int]:
    """The number of examples, and of the classes that have some."""
    return sizes.total(), len(sizes.keys() - {NEGATIVE})
