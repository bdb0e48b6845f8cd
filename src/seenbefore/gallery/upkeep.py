"""Keep what a gallery derives from its examples (recipe, embeddings, fit) in step with them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np
from PIL import Image

from seenbefore.encoders.embedder import Blend, Embedder, Embedding
from seenbefore.gallery.toolkit import Toolkit
from seenbefore.images.augment import altered_copy
from seenbefore.images.decode import decode
from seenbefore.images.find import Found
from seenbefore.images.patterns import empty_frames
from seenbefore.parallel import one_blas_thread
from seenbefore.progress import Progress, counted
from seenbefore.scoring.calibration import Assumptions, calibrate, needs_copies
from seenbefore.scoring.examples import STRANGER, Examples
from seenbefore.scoring.folds import assign_folds
from seenbefore.scoring.metric import Metric, origin_of
from seenbefore.scoring.model import Model
from seenbefore.scoring.search import layout_view
from seenbefore.scoring.tuning import Recipe, Tuner, sample_rows
from seenbefore.scoring.validation import cross_validate
from seenbefore.store import catalogue, state
from seenbefore.store.catalogue import Entry
from seenbefore.store.state import Fit, Tuning

SELF_TUNING_EXAMPLES = 300  # a gallery tuned on more than this is tuned again only when asked
COPIES = 48


def outgrown(tuning: Tuning, entries: list[Entry]) -> bool:
    examples, classes = _size(entries)
    return examples >= 2 * tuning.examples or classes >= 2 * tuning.classes


def folds_of(database: Connection, entries: list[Entry]) -> np.ndarray:
    labels = np.array([entry.label for entry in entries])
    sources = [entry.source.partition("/")[0] for entry in entries]
    return assign_folds(labels, sources, catalogue.sketches(database))


@dataclass(frozen=True)
class Sample:
    """What tuning needs from the file, read at once so that no lock is held meanwhile."""

    files: list[bytes]
    labels: np.ndarray
    folds: np.ndarray
    size: tuple[int, int]

    @classmethod
    def read(cls, database: Connection) -> "Sample":
        entries = catalogue.entries(database)
        labels, folds = np.array([entry.label for entry in entries]), folds_of(database, entries)
        rows = sample_rows(labels, folds)
        files = list(catalogue.images(database, [entries[row].id for row in rows]).values())
        return cls(files, labels[rows], folds[rows], _size(entries))

    def tune(self, toolkit: Toolkit, fast: bool, progress: Progress) -> Tuning:
        images = [decode(Found(file)) for file in self.files]
        tuner = Tuner(toolkit.encoders, images, self.labels, self.folds, progress)
        return Tuning(tuner.tune(toolkit.views, fast), *self.size)


def embed(
    embedder: Embedder, blend: Blend, images: Iterable[bytes | Image.Image]
) -> Iterator[Embedding]:
    for outputs in embedder.map(lambda image: embedder(decode(Found(image))), images):
        with one_blas_thread():
            embedding = blend.embed(outputs)
        yield embedding


def refresh(database: Connection, progress: Progress, may_tune: bool = False) -> bool:
    """Bring everything derived up to date, inside the caller's transaction. True if it tuned."""
    entries = catalogue.entries(database)
    if not _size(entries)[1]:
        state.put(database, "tuning", None)
        state.put(database, "fit", None)
        catalogue.forget_embeddings(database)
        return False
    toolkit, tuning = Toolkit.of(database), state.tuning(database)
    due = tuning is None or (
        may_tune and tuning.examples <= SELF_TUNING_EXAMPLES and outgrown(tuning, entries)
    )
    if tuning is None or due:
        tuning = Sample.read(database).tune(toolkit, state.preferences(database).fast, progress)
        state.put_tuning(database, tuning)
        catalogue.forget_embeddings(database)
    blend = tuning.recipe.blend
    embedder = toolkit.embedder(blend)
    missing = catalogue.unembedded(database)
    files = (file for example in missing for file in catalogue.images(database, [example]).values())
    embeddings = counted(embed(embedder, blend, files), progress, "Embedding", len(missing))
    for example, embedding in zip(missing, embeddings, strict=True):
        catalogue.put_embedding(database, example, embedding)
    progress("Setting the threshold", 0, None)
    state.put_fit(database, _fit(database, entries, tuning.recipe, embedder))
    return due


def _fit(database: Connection, entries: list[Entry], recipe: Recipe, embedder: Embedder) -> Fit:
    examples = catalogue.embedded(database)
    validation = cross_validate(examples, folds_of(database, entries), recipe.settings)
    metric = Metric.fit(examples, recipe.settings.shrinkage, origin_of(examples))
    model = Model(examples, metric, recipe.settings)

    def scores(images: list[Image.Image]) -> np.ndarray:
        queries = Examples.stack(np.zeros(len(images)), embed(embedder, recipe.blend, images))
        return model.score(queries.vectors, queries.patches).score

    copies = None
    if needs_copies(validation, int((examples.labels != STRANGER).sum())):
        random = np.random.default_rng(0)
        own = random.permutation([entry.id for entry in entries if entry.label != STRANGER])
        files = list(catalogue.images(database, own[:COPIES].tolist()).values())
        copies = scores([altered_copy(decode(Found(f)), random) for f in (files * 8)[:COPIES]])
    goal = state.preferences(database).goal
    assumed = Assumptions.about(len(model.labels), layout_view(dict(recipe.shares)) is not None)
    return Fit(metric, calibrate(validation, scores(empty_frames()), copies, goal, assumed))


def _size(entries: list[Entry]) -> tuple[int, int]:
    """The number of examples, and of classes."""
    return len(entries), len({entry.label for entry in entries} - {STRANGER})
