"""Score unlabelled images from the place of use, and their decoys. None of them is kept."""

from pathlib import Path

import numpy as np

from seenbefore import priors
from seenbefore.errors import GALLERY, ImageError, SeenBeforeError
from seenbefore.index.reader import Revision
from seenbefore.inputs.items import Item
from seenbefore.inputs.stream import ItemStream
from seenbefore.parallel import one_blas_thread
from seenbefore.progress import Progress, counted
from seenbefore.results import Problem
from seenbefore.scoring.examples import Examples
from seenbefore.tuning.field import Field
from seenbefore.wording import count

MOST_IMAGES = 1000  # more would add time and little knowledge


def sample(stream: ItemStream) -> list[Item]:
    """A fair sample of any number of images; raises if too few can be read."""
    random, items = np.random.default_rng(0), list[Item]()
    for item in stream:
        if len(items) < MOST_IMAGES:
            items.append(item)
        elif (place := random.integers(item.position + 1)) < MOST_IMAGES:
            items[place] = item
    readable, failed = 0, []
    for item in items:
        try:
            item.decode()
        except ImageError as error:
            failed.append(Problem(str(item), str(error)))
        else:
            if (readable := readable + 1) == priors.FEWEST_FIELD_IMAGES:
                break
    _check_enough(readable, failed)
    return items


def check_classes(path: Path, classes: int, by_confidence: bool) -> None:
    """A decoy needs a class to score against, and a confidence needs two."""
    if classes < (fewest := 2 + by_confidence):
        raise SeenBeforeError(
            f"field images need at least {fewest} classes, and {GALLERY} has {classes}; give "
            "images of no class with add --unknown, or set a threshold",
            path,
        )


def measure(
    revision: Revision, items: list[Item], progress: Progress
) -> tuple[Field, list[Problem]]:
    """Also the images that could not be read."""
    rows, failed = [], []
    for each in counted(revision.embedder.run(items), progress, "Scoring", len(items)):
        if each.error:
            failed.append(Problem(str(each.item), str(each.error)))
            continue
        with one_blas_thread():
            query = Examples.of_queries([each.embedding])
            model = revision.candidates(query, least=2).model
            own = model.score(query)
            rows.append(
                (own.score[0], model.without(own.best[0]).score(query).score[0], model.worn)
            )
    _check_enough(len(rows), failed)
    scores, decoys, worn = np.array(rows).T
    assert revision.fit.anchors, "a gallery of an earlier format is refitted first"
    return Field.of(scores, decoys, float(worn.mean()), revision.fit.anchors), failed


def _check_enough(images: int, failed: list[Problem]) -> None:
    if images < priors.FEWEST_FIELD_IMAGES:
        cause = f" ({len(failed):,} more failed; {': '.join(failed[0])})" if failed else ""
        raise SeenBeforeError(
            f"found {count(images, 'field image')}{cause}; give at least "
            f"{priors.FEWEST_FIELD_IMAGES}, and a few dozen or more if you can"
        )
