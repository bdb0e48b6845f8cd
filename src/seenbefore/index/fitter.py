"""Gather what a fit needs: distinct examples, their folds, and copies that stand in for queries."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from sqlite3 import Connection

import numpy as np

from seenbefore import priors
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.features import Embedding
from seenbefore.images.augment import CROPPED
from seenbefore.images.decode import decode
from seenbefore.images.patterns import empty_frames
from seenbefore.images.wear import flatness, worn_copy
from seenbefore.index.subset import Subset, folds_of
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.wear import WornCopies
from seenbefore.store import catalogue, worn_copies
from seenbefore.store.worn_copies import Key
from seenbefore.tuning.bursts import near_copy_distance
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.fitting import Fitter
from seenbefore.tuning.worn import wanted_copies

CROPPED_COPIES = 48
Images = Callable[[list[int], bool], dict[int, bytes]]  # reads reduced copies, strictly or not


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
    if not (kept := subset.distinct_rows(near)).all():
        subset, folds = subset[np.flatnonzero(kept)], folds[kept]

    @cache
    def worn_of_examples() -> WornCopies:
        wanted = wanted_copies(subset.embedded.labels, config)
        found = worn(keys := [(subset.entries[row].id, number) for row, number in wanted])
        rows = np.array([row for (row, _), key in zip(wanted, keys, strict=True) if key in found])
        copies = [found[key] for key in keys if key in found]
        if not copies:
            raise catalogue.damaged_examples(sorted({example for example, _ in keys}))
        return WornCopies(rows, Examples.stack(subset.embedded.labels[rows], copies))

    @cache
    def cropped_copies() -> Examples:
        random = np.random.default_rng(0)
        own = random.permutation([e.id for e in subset.entries if e.label != NEGATIVE])
        files = list(images(own[:CROPPED_COPIES].tolist(), False).values())
        crops = (CROPPED(decode(file), random) for file in (files * 8)[:CROPPED_COPIES])
        return Examples.of_queries(embedder.embeddings(crops))

    examples = subset.embedded
    if config.layouts and config.flatness > priors.DRAWING:  # a negative's grain then counts too
        files = images([entry.id for entry in subset.entries if entry.label == NEGATIVE], False)
        flat = [flatness(decode(files[e.id])) if e.id in files else 1 for e in subset.entries]
        examples = replace(examples, flatness=np.array(flat))
    return Fitter(examples, folds, near, config, frames, cropped_copies, worn_of_examples)


def embed_worn(
    embedder: Embedder, images: Images, keys: list[Key]
) -> Iterator[tuple[Key, Embedding]]:
    """Examples that are damaged, or have gone, are passed over."""
    files = images(list({example for example, _ in keys}), False)
    keys = [key for key in keys if key[0] in files]
    copies = (worn_copy(decode(files[example]), number) for example, number in keys)
    return zip(keys, embedder.embeddings(copies), strict=True)


def keep_worn_copies(
    database: Connection, embedder: Embedder, progress: Progress, wanted: list[Key]
) -> dict[Key, Embedding]:
    """Just those stay in the file."""
    held = worn_copies.read(database)
    worn_copies.delete(database, held.keys() - set(wanted))
    missing = [key for key in wanted if key not in held]
    made = embed_worn(embedder, partial(catalogue.images, database), missing)
    for key, copy in counted(made, progress, "Wearing", len(missing)):
        worn_copies.put(database, key, copy)
    return worn_copies.read(database) if missing else {key: held[key] for key in wanted}


def embed_empty_frames(embedder: Embedder) -> Examples:
    return Examples.of_queries(embedder.embeddings(empty_frames()))
