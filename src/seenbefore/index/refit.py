"""The one refit: keep all that a gallery derives from its examples in step with them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.encoders.custom import name_hash
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import Embedding
from seenbefore.images.augment import CROPPED
from seenbefore.images.decode import decode
from seenbefore.images.patterns import empty_frames
from seenbefore.images.wear import worn_copy
from seenbefore.index.centroid_index import is_large, neighbourhoods
from seenbefore.index.subset import Subset, folds_of
from seenbefore.parallel import THREADS, ordered_map
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.scorers import copies_needed
from seenbefore.scoring.wear import WornCopies
from seenbefore.store import catalogue, centres, state, worn_copies
from seenbefore.store.database import reading
from seenbefore.store.serialisation import Tuning
from seenbefore.store.worn_copies import Key
from seenbefore.tuning.bursts import near_copy_distance
from seenbefore.tuning.calibration import Goal
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.fitting import Fit, Fitter
from seenbefore.tuning.tuner import Tuner, sample_rows
from seenbefore.tuning.worn import wanted_copies

CROPPED_COPIES = 48
FILES_AT_ONCE = 256
Images = Callable[[list[int], bool], dict[int, bytes]]  # reads reduced copies, strictly or not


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
        if (
            earlier
            and earlier.anchors
            and earlier.settings == settings
            and _still_serves(earlier, sizes)
        ):
            return bool(retuned)
        labels = neighbourhoods(database)
    progress("Setting the threshold", 0, None)
    subset, images = Subset.read(database, classes, labels), partial(catalogue.images, database)
    worn = partial(_keep_worn_copies, database, embedder, progress)
    fitting = fitter(subset, config, embedder, frames, images, worn)
    fit = fitting.fit(settings, preferences.goal, preferences.in_the_field)
    state.put_fit(database, replace(fit, sizes=(*_size(sizes), sizes[NEGATIVE])))
    return bool(retuned)


def fitter(
    subset: Subset,
    config: TunedConfig,
    embedder: Embedder,
    frames: Examples,
    images: Images,
    worn: Callable[[list[Key]], dict[Key, Embedding]],
) -> Fitter:
    """`worn` gives those of the worn copies that can be had."""
    near = near_copy_distance(subset.embedded)
    folds = folds_of(subset.entries, subset.classes, embedder.encoders, subset.embedded)
    subset, folds = subset.distinct(near), folds[subset.distinct_rows(near)]

    @cache
    def worn_of_examples() -> WornCopies:
        wanted = wanted_copies(subset.embedded.labels, config.layouts)
        found = worn(keys := [(subset.entries[row].id, number) for row, number in wanted])
        rows = np.array([row for (row, _), key in zip(wanted, keys, strict=True) if key in found])
        copies = [found[key] for key in keys if key in found]
        return WornCopies(rows, Examples.stack(subset.embedded.labels[rows], copies))

    @cache
    def cropped_copies() -> Examples:
        random = np.random.default_rng(0)
        own = random.permutation([e.id for e in subset.entries if e.label != NEGATIVE])
        files = list(images(own[:CROPPED_COPIES].tolist(), False).values())
        crops = (CROPPED(decode(file), random) for file in (files * 8)[:CROPPED_COPIES])
        return Examples.of_queries(embedder.embeddings(crops))

    return Fitter(subset.embedded, folds, near, config, frames, cropped_copies, worn_of_examples)


def embed_worn(
    embedder: Embedder, images: Images, keys: list[Key]
) -> Iterator[tuple[Key, Embedding]]:
    """Examples that are damaged, or have gone, are passed over."""
    files = images(list({example for example, _ in keys}), False)
    keys = [key for key in keys if key[0] in files]
    copies = (worn_copy(decode(files[example]), number) for example, number in keys)
    return zip(keys, embedder.embeddings(copies), strict=True)


def _keep_worn_copies(
    database: Connection, embedder: Embedder, progress: Progress, wanted: list[Key]
) -> dict[Key, Embedding]:
    """Just those stay in the file."""
    held = worn_copies.read(database).keys()
    worn_copies.delete(database, held - set(wanted))
    missing = [key for key in wanted if key not in held]
    made = embed_worn(embedder, partial(catalogue.images, database), missing)
    for key, copy in counted(made, progress, "Wearing", len(missing)):
        worn_copies.put(database, key, copy)
    return worn_copies.read(database)


def embed_empty_frames(embedder: Embedder) -> Examples:
    return Examples.of_queries(embedder.embeddings(empty_frames()))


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
    return all(abs(a - b) <= priors.REFIT_SHARE * b for a, b in zip(now, then, strict=True))


def _size(sizes: Counter[int]) -> tuple[int, int]:
    """The number of examples, and of classes."""
    return sizes.total(), len(sizes.keys() - {NEGATIVE})
