"""One call of `discover`: from a stream of images to proposals, their names, and growth."""

from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from seenbefore.discovery import growth
from seenbefore.discovery.discover import discover
from seenbefore.discovery.naming import named
from seenbefore.discovery.result import Discovery
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.errors import SeenBeforeError
from seenbefore.index.loader import Loader
from seenbefore.index.recovery import retried
from seenbefore.index.transaction import apply
from seenbefore.inputs.descriptions import Given, GivenDescriptions
from seenbefore.inputs.stream import ItemStream
from seenbefore.options import AUTOMATIC
from seenbefore.progress import Progress
from seenbefore.store import catalogue, state
from seenbefore.store.connection import is_made
from seenbefore.store.database import reading

MOST_IMAGES = 200_000  # time grows with the square


def run(
    path: Path,
    loader: Loader,
    stream: ItemStream,
    names: Given | None,
    grow: bool,
    cache: EmbeddingCache | None,
    progress: Progress,
) -> Discovery:
    candidates = GivenDescriptions.of(None, names, None, False).of_class
    if len(pile := list(islice(stream, MOST_IMAGES + 1))) > MOST_IMAGES:
        raise SeenBeforeError(f"a pile has at most {MOST_IMAGES:,} images; give it in parts")

    def look() -> Discovery:
        return discover(_encoders_if_empty(path) or loader.predictor(), pile, cache, progress)

    found = retried(path, progress, look)
    mistyped = [f"There is no gallery at {path} yet, so all images count as new."]
    found = replace(found, notes=[*mistyped * (not is_made(path)), *stream.notes, *found.notes])
    found = named(found, candidates, progress) if candidates else found
    if not (grow and (found.proposals or is_made(path))):
        return found
    return apply(path, progress, partial(growth.grow, found=found), create=True).result


def _encoders_if_empty(path: Path) -> EncoderSet | None:
    """Those that the gallery may use, if it has no class."""
    if not (is_made(path) or path.is_dir()):
        return EncoderSet(AUTOMATIC)
    with reading(path) as database:
        return None if catalogue.classes(database) else state.encoders(database)
