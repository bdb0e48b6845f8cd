"""The one refit: keep all that a gallery derives from its examples in step with them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.encoders.custom import name_hash
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import Embedding
from seenbefore.images.decode import decode
from seenbefore.index.centroid_index import is_large, neighbourhoods
from seenbefore.index.fitter import embed_empty_frames, fitter, keep_worn_copies
from seenbefore.index.subset import Subset, folds_of
from seenbefore.parallel import THREADS, ordered_map
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import NEGATIVE
from seenbefore.scoring.scorers import copies_needed
from seenbefore.store import catalogue, centres, state, worn_copies
from seenbefore.store.database import reading
from seenbefore.store.serialisation import Tuning
from seenbefore.tuning.calibration import Goal
from seenbefore.tuning.fitting import Fit
from seenbefore.tuning.tuner import Tuner, sample_rows

FILES_AT_ONCE = 256


class Retuned(NamedTuple):
    """A new tuning, with embeddings that were made for it."""

    encoders: EncoderSet
    tuning: Tuning
    embeddings: dict[int, Embedding]  # by example
    worn: dict[int, Embedding]  # the first worn copies of some


@dataclass(frozen=True)
class TuningSample:
    """What tuning needs from the file, read at once so that no lock is held meanwhile."""

    files: dict[int, bytes]  # by example
    labels: np.ndarray
    folds: np.ndarray
    size: tuple[int, int]

    @classmethod
    def read(cls, database: Connection, encoders: EncoderSet) -> "TuningSample":
        entries = catalogue.entries(database)
        labels = np.array([entry.label for entry in entries])
        folds = folds_of(entries, catalogue.classes(database), encoders)
        rows = sample_rows(labels, folds)
        files = catalogue.images(database, [entries[row].id for row in rows])
        return cls(files, labels[rows], folds[rows], _size(catalogue.sizes(database)))

    def tune(
        self, encoders: EncoderSet, fast: bool, progress: Progress, any_orientation: bool = False
    ) -> Retuned:
        images = list(ordered_map(decode, self.files.values(), THREADS))
        tuner = Tuner(encoders, images, self.labels, self.folds, progress, any_orientation)
        config = tuner.tune(fast)
        made = dict(zip(self.files, tuner.embeddings(config.features), strict=False))
        ids = list(self.files)
        worn = {ids[row]: copy for row, copy in tuner.worn_embeddings(config.features).items()}
        return Retuned(encoders, Tuning(config, *self.size), made, worn)


def refit(
    database: Connection, progress: Progress, retuned: Retuned | None = None, may_tune: bool = False
) -> bool:
    """Inside the caller's transaction. True if the gallery now has a new tuning."""
    sizes = catalogue.sizes(database)
    if not _size(sizes)[1]:
        state.put(database, "tuning", None)
        state.put(database, "fit", None)
        catalogue.replace_embeddings(database, {})
        if (preferences := state.preferences(database)).in_the_field:
            state.put_preferences(database, replace(preferences, in_the_field=None))
        return False
    encoders, preferences = state.encoders(database), state.preferences(database)
    tuning = retuned.tuning if retuned else state.tuning(database)
    fixed = preferences.goal.kind == "threshold"  # it means nothing on another tuning's scale
    if tuning is None or (
        may_tune
        and not fixed
        and tuning.examples <= priors.SELF_TUNING_EXAMPLES
        and outgrown(tuning, sizes)
    ):
        sample = TuningSample.read(database, encoders)
        retuned = sample.tune(encoders, preferences.fast, progress, preferences.any_orientation)
        tuning = retuned.tuning
    if retuned:
        state.put_tuning(database, tuning)
        state.put(database, "fit", None)
        catalogue.replace_embeddings(database, retuned.embeddings)
        for example, copy in retuned.worn.items():
            worn_copies.put(database, (example, 0), copy)
        if fixed:
            state.put_preferences(database, preferences := replace(preferences, goal=Goal()))

    config, classes = tuning.config, catalogue.classes(database)
    settings = config.settings_for(sizes.total(), preferences.scoring, encoders.head)
    embedder = Embedder(encoders, config.features)
    _embed_missing(database, embedder, copies_needed(settings), progress)
    if (frames := state.frames(database)) is None:
        state.put_frames(database, frames := embed_empty_frames(embedder))
    if encoders.custom:
        seen = set(encoders.custom.trained_on)
        catalogue.mark_trained(
            database, [n for n, c in classes.items() if name_hash(c.name) in seen]
        )

    labels, earlier = None, state.fit(database)
    if is_large(sizes, settings):
        centres.fill(database)
        if earlier and earlier.settings == settings and _still_serves(earlier, sizes):
            return bool(retuned)
        labels = neighbourhoods(database)
    progress("Setting the threshold", 0, None)
    subset, images = Subset.read(database, classes, labels), partial(catalogue.images, database)
    worn = partial(keep_worn_copies, database, embedder, progress)
    fitting = fitter(subset, config, embedder, frames, images, worn)
    fit = fitting.fit(settings, preferences.goal, preferences.in_the_field)
    state.put_fit(database, replace(fit, sizes=(*_size(sizes), sizes[NEGATIVE])))
    return bool(retuned)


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
    return examples >= 2 * tuning.examples or classes >= 2 * tuning.classes


def _still_serves(fit: Fit, sizes: Counter[int]) -> bool:
    """One class more or less does not move a large gallery's whitening or threshold."""
    now, then = (*_size(sizes), sizes[NEGATIVE]), fit.sizes
    steady = all(abs(a - b) <= priors.REFIT_SHARE * b for a, b in zip(now, then, strict=True))
    return steady and not fit.predates_wear


def _size(sizes: Counter[int]) -> tuple[int, int]:
    """The number of examples, and of classes."""
    return sizes.total(), len(sizes.keys() - {NEGATIVE})
