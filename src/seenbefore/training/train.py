"""Train an encoder on a folder or a gallery, and switch the gallery to it if it is better."""

import hashlib
import itertools
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from seenbefore.atomic import move_new, try_lock
from seenbefore.editing import tune
from seenbefore.editing.tune import TuneOptions
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.spec import Shape
from seenbefore.errors import SeenBeforeError
from seenbefore.extras import require
from seenbefore.files import PathLike, check_destination, make_folder, user_path
from seenbefore.index.reader import Revision, fitted
from seenbefore.index.recovery import retried
from seenbefore.index.retuning import TuningSample
from seenbefore.index.texts import needs_text
from seenbefore.index.transaction import apply
from seenbefore.options import AUTOMATIC
from seenbefore.parallel import hold_blas_to_cores
from seenbefore.progress import Progress, silent
from seenbefore.results import Trained, Verdict
from seenbefore.scoring.examples import Examples
from seenbefore.store import state
from seenbefore.store.database import reading
from seenbefore.store.integrity import verify
from seenbefore.train_options import Options
from seenbefore.training.dataset import Dataset, Split
from seenbefore.training.sources import folder_dataset, gallery_dataset, with_boxes
from seenbefore.training.validation import HeldOutScores
from seenbefore.tuning.tuner import sample_rows


def train(
    source: PathLike,
    output: PathLike | None = None,
    *,
    level: int | None = None,
    progress: Progress = silent,
    **given: Any,
) -> Trained:
    """Learn an encoder from a gallery, or a folder with a subfolder for each class.

    It is written to `output` as ONNX, with its spec. A gallery switches to it only if it is clearly
    better on what training held out. After an interrupt, the same call goes on where it stopped.
    The options are the fields of `seenbefore.train_options.Options`; `level` is as for `add`.
    """
    options, source = Options(**given), user_path(source)
    require("train")
    hold_blas_to_cores()
    if not source.exists():
        raise SeenBeforeError(f"there is no gallery or folder at {source}")
    path = _free_output(source, output)
    if source.is_dir():
        data = folder_dataset(source, level, progress)
    else:
        retried(source, progress, lambda: verify(source, progress))
        with reading(source) as database:
            fitted(database, source)
            if options.recipe.startswith("meta") and needs_text(database):
                raise SeenBeforeError("a meta-classifier cannot serve a gallery with descriptions")
            data = gallery_dataset(database)
    if options.boxes:
        data = with_boxes(data, options.boxes, progress)
    split = Split.of(data.labels, data.folds, options.hold_out, options.seed)
    with _checkpoints(path, _run_id(data, split, options)) as checkpoints:
        draft = checkpoints / path.name  # until all is done, so that an interrupt loses nothing
        trained = _learn(data, split, options, draft, progress)
        if options.hold_out and not source.is_dir():
            trained = replace(trained, verdict=_contest(source, draft, data, split, progress))
        if taken := _taken(path):
            raise SeenBeforeError(
                f"{taken[0]} was made meanwhile, so the encoder stays in {checkpoints}"
            )
        for written in (draft.with_suffix(".toml"), draft):
            move_new(written, path.with_name(written.name))
    return replace(trained, path=str(path), failed=data.failed)


@contextmanager
def _checkpoints(output: Path, run_id: str) -> Iterator[Path]:
    """This run's own folder, which goes when the run has finished. Another run may have taken the
    name of an interrupted one's output, so its folder is looked for under any name."""
    begun = output.parent.glob(f"*.checkpoints/{run_id}")
    folder = next(begun, output.with_name(f"{output.name}.checkpoints") / run_id)
    make_folder(folder)
    lock, finished = folder / "lock", False
    with lock.open("ab") as held:
        if not try_lock(held):
            raise SeenBeforeError(f"the same training is running already, in {folder}")
        try:
            yield folder
            finished = True
        finally:
            if finished or list(folder.iterdir()) == [lock]:
                held.close()
                shutil.rmtree(folder)
                with suppress(OSError):  # it holds other runs' checkpoints
                    folder.parent.rmdir()


def _taken(path: Path) -> list[Path]:
    return [each for each in (path, path.with_suffix(".toml")) if os.path.lexists(each)]


def _free_output(source: Path, output: PathLike | None) -> Path:
    """An encoder costs too much to overwrite."""
    if output is None:
        folder, stem = (
            (Path(), source.resolve().name) if source.is_dir() else (source.parent, source.stem)
        )
        names = (f"{stem}{f'-{number}' * (number > 1)}.onnx" for number in itertools.count(1))
        return next(folder / name for name in names if not _taken(folder / name))
    check_destination(path := user_path(output))
    if path.suffix.lower() != ".onnx":
        raise SeenBeforeError(f"the encoder is written as ONNX; name a .onnx file, not {path}")
    if taken := _taken(path):
        raise SeenBeforeError(f"{taken[0]} already exists; name another file")
    return path


def _learn(
    data: Dataset, split: Split, options: Options, path: Path, progress: Progress
) -> Trained:
    progress("Loading torch", 0, None)
    from seenbefore.training.export import write_encoder
    from seenbefore.training.loop import Trainer, device_named
    from seenbefore.training.recipes import Task, learn
    from seenbefore.training.search import search

    rows = split.trained
    classes = [data.names[label] for label in np.unique(data.labels[rows])]
    options, device = options.for_classes(len(classes)), device_named(options.device)
    suited = _frozen_choice(data, progress) if options.recipe == "adapt" else (Shape(0, 0), False)
    trainer = Trainer(device, options.seed, path.parent, progress)
    learnt = (search if options.search else learn)(Task(data, split, *suited), options, trainer)
    progress("Writing the encoder", 0, None)
    write_encoder(learnt, path, classes, (each for row in rows for each in data.digests[row]))
    return Trained(
        path=str(path),
        options={field.name: learnt.options[field.name] for field in fields(Options)},
        classes=classes,
        images=len(rows),
        held_out_classes=sorted(data.names[label] for label in split.held_out),
        held_out_images=len(data.labels) - len(rows),
        epochs=learnt.outcome.epochs,
        oscr=learnt.outcome.validation_score,
        device=device.type,
    )


def _run_id(data: Dataset, split: Split, options: Options) -> str:
    boxes = {row: each.tolist() for row, each in data.boxes.items()}
    facts = options, data.digests, data.labels.tolist(), data.groups, split.trained.tolist(), boxes
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _frozen_choice(data: Dataset, progress: Progress) -> tuple[Shape, bool]:
    """The input shape that a gallery would choose, and whether it would compare layouts."""
    rows = sample_rows(data.labels, data.folds)
    size = len(data.labels), len(data.names)
    sample = TuningSample(
        {row: data.files[row] for row in rows}, data.labels[rows], data.folds[rows], size
    )
    config = sample.tune(EncoderSet(AUTOMATIC), "small", progress).tuning.config
    return config.features.shape, config.layouts


def _contest(
    gallery: Path, encoder: Path, data: Dataset, split: Split, progress: Progress
) -> Verdict:
    """Each encoder is tuned, run and scored as the gallery would really use it."""
    with reading(gallery) as database:
        wanted = state.preferences(database)
    options = TuneOptions(fast=wanted.fast, best=wanted.best, encoders=EncoderSet.named(encoder))
    found = tune.search(gallery, options, progress)
    revision = Revision.open(gallery)
    present = revision.read()
    places = {entry.id: place for place, entry in enumerate(present.entries)}
    if not places.keys() & found.embeddings.keys() >= set(data.examples):
        raise SeenBeforeError(
            f"examples were removed from {gallery} meanwhile, so it was left as it is; "
            f"the encoder is in {encoder}"
        )
    progress("Comparing the encoders", 0, None)
    old = present.embedded[np.array([places[example] for example in data.examples])]
    new = Examples.stack(data.labels, (found.embeddings[example] for example in data.examples))
    scoring, head = revision.preferences.scoring, found.encoders.head
    settings = found.tuning.config.settings_for(len(places), scoring, head)
    # The gallery's names count for it, so the classes keep its labels here.
    numbered = replace(split, labels=old.labels, held_out=np.unique(old.labels)[split.held_out])
    before = HeldOutScores.of(old, numbered, revision.fit.settings)
    after = HeldOutScores.of(new, split, settings)
    verdict = Verdict(before.oscr(), after.oscr(), after.clearly_beats(before))
    if verdict.better:
        apply(gallery, progress, lambda database: tune.tune(database, gallery, options, found))
        if revision.preferences.in_the_field or revision.preferences.goal.kind == "threshold":
            logging.getLogger("seenbefore").warning(
                "Scores have a new scale, so give %s its field images or threshold again.", gallery
            )
    return verdict
