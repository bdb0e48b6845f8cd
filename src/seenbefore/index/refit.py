"""The one refit: keep all that a gallery derives from its examples in step with them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from sqlite3 import Connection

from seenbefore import priors
from seenbefore.encoders.custom import name_hash
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.features import Embedding
from seenbefore.encoders.phrases import Phrasebook
from seenbefore.encoders.registry import TEXT_TOWER
from seenbefore.index.centroid_index import is_large, neighbourhoods
from seenbefore.index.fitter import embed_empty_frames, fitter, keep_copies
from seenbefore.index.retuning import Retuned, size_of, tuned
from seenbefore.index.subset import Subset
from seenbefore.index.texts import fit_texts
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import NEGATIVE
from seenbefore.scoring.scorers import copies_needed
from seenbefore.store import catalogue, centres, state
from seenbefore.store.database import reading
from seenbefore.tuning.fitting import Fit

FILES_AT_ONCE = 256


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
    tuning, retuned = tuned(database, progress, retuned, may_tune)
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
    counts = *size_of(sizes), sizes[NEGATIVE], len(texts.phrases) if texts else 0
    if large and earlier and earlier.settings == settings and _still_serves(earlier, counts):
        return bool(retuned)
    if tuning.classes:
        if (frames := state.frames(database)) is None:
            state.put_frames(database, frames := embed_empty_frames(embedder))
        progress("Setting the threshold", 0, None)
        subset = Subset.read(database, classes, neighbourhoods(database) if large else None)
        images = partial(catalogue.images, database)
        exact = preferences.best or (texts and texts.descriptions)
        copies = partial(keep_copies, database, progress)
        fitting = fitter(subset, config, embedder, frames, images, copies, cascade=not exact)
        fit = fitting.fit(settings, preferences.goal, preferences.in_the_field)
    else:
        fit = Fit.of_descriptions(TEXT_TOWER.width, preferences.goal, preferences.in_the_field)
    state.put_fit(database, replace(fit, sizes=counts))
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


def _still_serves(fit: Fit, counts: tuple[int, ...]) -> bool:
    """One class more or less does not move a large gallery's whitening or threshold."""
    pairs = zip_longest(counts, fit.sizes, fillvalue=0)
    steady = all(abs(now - then) <= priors.REFIT_SHARE * then for now, then in pairs)
    return steady and not fit.predates_wear
