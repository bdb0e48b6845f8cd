"""Keep what a gallery derives from its examples (recipe, embeddings, fit) in step with them."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from seenbefore.encoders.custom import name_hash
from seenbefore.encoders.embedder import Blend, Embedder, Embedding
from seenbefore.errors import SeenBeforeError
from seenbefore.gallery.embedding import embed
from seenbefore.gallery.shelf import is_large
from seenbefore.gallery.toolkit import Toolkit
from seenbefore.images.augment import altered_copy
from seenbefore.images.decode import decode
from seenbefore.images.find import Found
from seenbefore.images.patterns import empty_frames
from seenbefore.parallel import THREADS, ordered_map
from seenbefore.progress import Progress, counted
from seenbefore.scoring.centres import Shortlister
from seenbefore.scoring.examples import STRANGER, Examples
from seenbefore.scoring.fitting import Fit, Fitter
from seenbefore.scoring.folds import NEVER, assign_folds
from seenbefore.scoring.meta import META
from seenbefore.scoring.metric import Metric
from seenbefore.scoring.model import copies_needed
from seenbefore.scoring.tuning import Recipe, Tuner, sample_rows
from seenbefore.store import catalogue, centres, state
from seenbefore.store.catalogue import Entry
from seenbefore.store.checksums import Damage
from seenbefore.store.serialisation import Tuning

SELF_TUNING_EXAMPLES = 300  # a gallery tuned on more than this is tuned again only when asked
COPIES = 48
# A large gallery is fitted on this many examples, and again once it has changed by this share.
FITTED_EXAMPLES, REFIT_SHARE, RIVALS = 3000, 0.1, 3


def outgrown(tuning: Tuning, sizes: Counter[int]) -> bool:
    examples, classes = _size(sizes)
    return examples >= 2 * tuning.examples or classes >= 2 * tuning.classes


class Fitted(NamedTuple):
    recipe: Recipe
    fit: Fit
    toolkit: Toolkit


def fitted(database: Connection, path: Path) -> Fitted:
    tuning, fit = state.tuning(database), state.fit(database)
    if tuning is None or fit is None:
        raise SeenBeforeError("{gallery} has no classes yet; add some first", path)
    toolkit = Toolkit.of(database)
    return Fitted(tuning.recipe, replace(fit, settings=toolkit.equipped(fit.settings)), toolkit)


def folds_of(database: Connection, entries: list[Entry], toolkit: Toolkit) -> np.ndarray:
    """An example cannot stand in for a new image if the encoder was trained on it, or if it is
    there because the gallery found it easy."""
    labels = np.array([entry.label for entry in entries])
    classes, sources = set(labels.tolist()), [entry.source for entry in entries]
    folds = assign_folds(labels, sources, catalogue.sketches(database, classes))
    provisional = [number for number, row in catalogue.classes(database).items() if row.provisional]
    easy = toolkit.saw(list(catalogue.digests(database, classes))) | np.isin(labels, provisional)
    return np.where(easy, NEVER, folds)


@dataclass(frozen=True)
class Sample:
    """What tuning needs from the file, read at once so that no lock is held meanwhile."""

    files: dict[int, bytes]  # by example
    labels: np.ndarray
    folds: np.ndarray
    size: tuple[int, int]

    @classmethod
    def read(cls, database: Connection, toolkit: Toolkit) -> "Sample":
        entries = catalogue.entries(database)
        labels = np.array([entry.label for entry in entries])
        folds = folds_of(database, entries, toolkit)
        rows = sample_rows(labels, folds)
        files = catalogue.images(database, [entries[row].id for row in rows])
        return cls(files, labels[rows], folds[rows], _size(catalogue.sizes(database)))

    def tune(
        self, toolkit: Toolkit, fast: bool, progress: Progress
    ) -> tuple[Tuning, dict[int, Embedding]]:
        """With the embeddings that were made on the way."""
        images = list(ordered_map(decode, map(Found, self.files.values()), THREADS))
        tuner = Tuner(toolkit.encoders, images, self.labels, self.folds, progress)
        recipe = tuner.tune(toolkit.views, fast)
        if toolkit.head:
            recipe = replace(recipe, settings=replace(recipe.settings, scorer=META))
        made = dict(zip(self.files, tuner.embeddings(recipe.blend), strict=False))
        return Tuning(recipe, *self.size), made


def refresh(database: Connection, progress: Progress, may_tune: bool = False) -> bool:
    """Bring everything derived up to date, inside the caller's transaction. True if it tuned."""
    sizes = catalogue.sizes(database)
    if not _size(sizes)[1]:
        state.put(database, "tuning", None)
        state.put(database, "fit", None)
        catalogue.replace_embeddings(database, {})
        return False
    toolkit, tuning = Toolkit.of(database), state.tuning(database)
    due = tuning is None or (
        may_tune and tuning.examples <= SELF_TUNING_EXAMPLES and outgrown(tuning, sizes)
    )
    if tuning is None or due:
        fast = state.preferences(database).fast
        tuning, made = Sample.read(database, toolkit).tune(toolkit, fast, progress)
        state.put_tuning(database, tuning)
    preferences, blend = state.preferences(database), tuning.recipe.blend
    settings = toolkit.equipped(tuning.recipe.settings_for(sizes.total(), preferences.scoring))
    if due:
        catalogue.replace_embeddings(database, {} if copies_needed(settings) else made)
    embedder = cache(partial(toolkit.embedder, blend))  # most edits need none
    _embed_missing(database, embedder, blend, copies_needed(settings), progress)
    if toolkit.custom:
        classes, trained_on = catalogue.classes(database).items(), set(toolkit.custom.trained_on)
        catalogue.mark_trained(
            database, [number for number, row in classes if name_hash(row.name) in trained_on]
        )
    labels, earlier = None, None if due else state.fit(database)
    if is_large(sizes, settings):
        centres.fill(database)
        if earlier and earlier.settings == settings and _still_serves(earlier, sizes):
            return due
        labels = neighbourhoods(database)
    progress("Setting the threshold", 0, None)
    fit = fitter(database, tuning.recipe, toolkit, embedder, labels).fit(settings, preferences.goal)
    state.put_fit(database, replace(fit, sizes=(*_size(sizes), sizes[STRANGER])))
    return due


def _embed_missing(
    database: Connection,
    embedder: Callable[[], Embedder],
    blend: Blend,
    copies: int,
    progress: Progress,
) -> None:
    if missing := catalogue.unembedded(database, copies):
        files = (file for each in missing for file in catalogue.images(database, [each]).values())
        made = counted(embed(embedder(), blend, files, copies), progress, "Embedding", len(missing))
        for example, embedding in zip(missing, made, strict=True):
            catalogue.put_embedding(database, example, embedding)
    if state.frames(database) is None:
        state.put_frames(database, Examples.of_queries(embed(embedder(), blend, empty_frames())))


def _still_serves(fit: Fit, sizes: Counter[int]) -> bool:
    """One class more or less does not move a large gallery's metric or threshold."""
    now, then = (*_size(sizes), sizes[STRANGER]), fit.sizes
    return all(abs(a - b) <= REFIT_SHARE * b for a, b in zip(now, then, strict=True))


def fitter(
    database: Connection,
    recipe: Recipe,
    toolkit: Toolkit,
    embedder: Callable[[], Embedder],
    labels: Collection[int] | None = None,
) -> Fitter:
    """For all classes, or those. It needs the file no more once it is made."""
    entries, random = catalogue.entries(database, labels), np.random.default_rng(0)
    own = random.permutation([entry.id for entry in entries if entry.label != STRANGER])
    files = list(catalogue.images(database, own[:COPIES].tolist(), strict=False).values())

    @cache
    def altered_copies() -> Examples:
        images = (altered_copy(decode(Found(file)), random) for file in (files * 8)[:COPIES])
        return Examples.of_queries(embed(embedder(), recipe.blend, images))

    if (frames := state.frames(database)) is None:
        raise Damage("its frames", repairable=True)
    return Fitter(
        catalogue.embedded(database, labels),
        folds_of(database, entries, toolkit),
        recipe.layouts,
        frames,
        altered_copies,
    )


def neighbourhoods(database: Connection) -> list[int]:
    """Some classes of a large gallery with their nearest rivals: as hard as the whole."""
    owners, means = centres.read(database)
    centred = replace(Metric.plain(means.shape[1]), origin=means.mean(axis=0, dtype=np.float32))
    shortlister, sizes = Shortlister(owners, means, centred), catalogue.sizes(database)
    chosen, examples = {STRANGER}, 0
    for row in np.random.default_rng(0).permutation(len(owners)):
        new = set(shortlister(means[row].astype(np.float32), RIVALS + 1)) - chosen
        chosen, examples = chosen | new, examples + sum(sizes[label] for label in new)
        if examples >= FITTED_EXAMPLES:
            break
    return sorted(chosen)


def _size(sizes: Counter[int]) -> tuple[int, int]:
    """The number of examples, and of classes."""
    return sizes.total(), len(sizes.keys() - {STRANGER})
