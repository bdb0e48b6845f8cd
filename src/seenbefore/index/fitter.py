"""Gather what a fit needs: distinct examples, their folds, and copies that stand in for queries."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from sqlite3 import Connection

import numpy as np
from PIL import Image

from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.features import Embedding, FeatureSpec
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
from seenbefore.tuning.cascade import UNWORN, CascadeFitter
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.fitting import Fitter
from seenbefore.tuning.worn import wanted_copies

CROPPED_COPIES = 48
Images = Callable[[list[int], bool], dict[int, bytes]]  # reads reduced copies, strictly or not
Copies = Callable[[Embedder, list[Key]], dict[Key, Embedding]]  # those that can be had


def fitter(
    subset: Subset,
    config: TunedConfig,
    embedder: Embedder,
    frames: Examples,
    images: Images,
    embedded_copies: Copies,
    cascade: bool = False,
) -> Fitter:
    near = near_copy_distance(subset.embedded)
    folds = folds_of(subset.entries, subset.classes, embedder.encoders, subset.embedded)
    if not (kept := subset.distinct_rows(near)).all():
        subset, folds = subset[np.flatnonzero(kept)], folds[kept]
    labels = subset.embedded.labels

    def copies_in(features: FeatureSpec, wanted: list[tuple[int, int]]) -> WornCopies:
        keys = [(subset.entries[row].id, number) for row, number in wanted]
        found = embedded_copies(Embedder(embedder.encoders, features), keys)
        rows = np.array([row for (row, _), key in zip(wanted, keys, strict=True) if key in found])
        if not (copies := [found[key] for key in keys if key in found]):
            raise catalogue.damaged_examples(sorted({example for example, _ in keys}))
        return WornCopies(rows, Examples.stack(labels[rows], copies))

    @cache
    def cropped_copies() -> Examples:
        random = np.random.default_rng(0)
        own = random.permutation([e.id for e in subset.entries if e.label != NEGATIVE])
        files = list(images(own[:CROPPED_COPIES].tolist(), False).values())
        crops = (CROPPED(decode(file), random) for file in (files * 8)[:CROPPED_COPIES])
        return Examples.of_queries(embedder.embeddings(crops))

    examples = subset.embedded
    if config.drawings:  # a negative's grain then counts too
        files = images([entry.id for entry in subset.entries if entry.label == NEGATIVE], False)
        flat = [flatness(decode(files[e.id])) if e.id in files else 1 for e in subset.entries]
        examples = replace(examples, flatness=np.array(flat))
    worn = cache(lambda: copies_in(config.features, wanted_copies(labels, config)))
    cascades = CascadeFitter(config, embedder.encoders, copies_in) if cascade else None
    return Fitter(examples, folds, near, config, frames, cropped_copies, worn, cascades)


def embed_copies(
    images: Images, embedder: Embedder, keys: list[Key]
) -> Iterator[tuple[Key, Embedding]]:
    """Examples that are damaged, or have gone, are passed over."""
    files = images(list({example for example, _ in keys}), False)
    keys = [key for key in keys if key[0] in files]

    def copy(key: Key) -> Image.Image:
        image, number = decode(files[key[0]]), key[1]
        return image if number == UNWORN else worn_copy(image, max(number, 0))

    return zip(keys, embedder.embeddings(map(copy, keys)), strict=True)


def keep_copies(
    database: Connection, progress: Progress, embedder: Embedder, wanted: list[Key]
) -> dict[Key, Embedding]:
    """Of their kind, just those stay in the file. Each negative number is a kind of its own."""
    held, kind = worn_copies.read(database), min(wanted[0][1], 0)
    unwanted = (key for key in held.keys() - set(wanted) if min(key[1], 0) == kind)
    worn_copies.delete(database, unwanted)
    missing = [key for key in wanted if key not in held]
    made = embed_copies(partial(catalogue.images, database), embedder, missing)
    for key, copy in counted(made, progress, "Reducing" if kind else "Wearing", len(missing)):
        worn_copies.put(database, key, copy)
    return worn_copies.read(database) if missing else {key: held[key] for key in wanted}


def embed_empty_frames(embedder: Embedder) -> Examples:
    return Examples.of_queries(embedder.embeddings(empty_frames()))
