"""Another camera, bursts and turned images, in percent.

python benchmarks/field.py tested DATA/road DATA/artwork ...    test images, also with --field
python benchmarks/field.py simulated DATA/plates DATA/birds     training images, by cameras.py
python benchmarks/field.py bursts DATA/birds                    the same, one photo of each class
python benchmarks/field.py turned DATA/plates DATA/grocery      the same, at any angle
"""

from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
from cameras import photographed
from PIL import Image, ImageChops
from tasks import Task, classes_of, copy_by_class, print_header, print_row, run_part

from seenbefore import Gallery, priors
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.scoring import roc

COLUMNS = (
    "accuracy", "OSCR", "known accepted", "unknown rejected", "balanced", "in hindsight",
    "forecast of known accepted", "calibration error",
)  # fmt: skip
CLASSES, UNKNOWN_CLASSES, QUERIES = 24, 10, 5  # the last of each class


def figures(
    gallery: Gallery,
    task: Task,
    queries: Sequence[Path | Image.Image],
    cache: EmbeddingCache | bool = False,
) -> list[object]:
    """The forecast is the one for a poorer camera, if most queries were judged as from one."""
    answers, known = list(gallery.classify(queries, cache=cache)), task.known
    scores, chances = np.array([(a.score, a.probability) for a in answers]).T
    named = np.array([a.nearest for a in answers]) == classes_of(task.queries)
    accepted, expected = np.array([bool(a.label) for a in answers]), gallery.info().expected
    right = np.where(known, accepted & named, ~accepted)
    worn = np.mean([a.worn for a in answers]) > 0.5
    rates = accepted[known].mean(), 1 - accepted[~known].mean()
    shares = (
        named[known].mean(), roc.oscr(scores[known], named[known], scores[~known]), *rates,
        np.mean(rates), roc.best_balance(scores[known], scores[~known])[0],
        ((worn and expected.poorer_camera) or expected).known_accepted,
    )  # fmt: skip
    gaps = np.bincount((10 * chances).astype(int).clip(0, 9), chances - right)
    return [*(100 * share for share in shares), f"{np.abs(gaps).sum() / len(right):.3f}"]


def enrolled(task: Task, scratch: Path) -> Gallery:
    (gallery := Gallery(scratch / "gallery")).add(copy_by_class(task.examples, scratch / "in"))
    return gallery


def of_training_images(data: Path, shots: int) -> Task:
    images = [sorted(folder.iterdir()) for folder in sorted((data / "train").iterdir())]
    images = [images[n] for n in np.random.default_rng(0).permutation(len(images))]
    images = [own for own in images if len(own) > 3][: CLASSES + UNKNOWN_CLASSES]
    examples = [path for own in images[:CLASSES] for path in own[: min(shots, len(own) - 2)]]
    return Task(examples, [p for own in images for p in own[-QUERIES:] if p not in examples])


def opened(paths: list[Path]) -> list[Image.Image]:
    return [Image.open(path).convert("RGB") for path in paths]


def tested(data: Path, scratch: Path) -> None:
    task, cache = Task.read(data, 5), EmbeddingCache(None)
    gallery = enrolled(task, scratch)
    print_row(data.name, "default", *figures(gallery, task, task.queries, cache))
    gallery.tune(field=task.queries)
    print_row("", "`--field`", *figures(gallery, task, task.queries, cache))


def simulated(data: Path, scratch: Path) -> None:
    task, random = of_training_images(data, 5), np.random.default_rng(0)
    queries = [photographed(image, random) for image in opened(task.queries)]
    with patch.object(priors, "WORN_FROM", dict.fromkeys(priors.WORN_FROM, 1e9)):
        gallery = enrolled(task, scratch)
    print_row(data.name, "judged as clean", *figures(gallery, task, queries))
    gallery.tune(balanced=True)
    print_row("", "default", *figures(gallery, task, queries))
    gallery.tune(field=queries)
    print_row("", "`--field`", *figures(gallery, task, queries))


def bursts(data: Path, scratch: Path) -> None:
    task, random = of_training_images(data, 1), np.random.default_rng(0)
    print_row(data.name, "one photo", *figures(enrolled(task, scratch), task, task.queries))
    for path, image in zip(task.examples, opened(task.examples), strict=True):
        for frame in range(4):
            shifted = ImageChops.offset(image, *random.integers(-4, 5, 2).tolist())
            shifted.save(scratch / "in" / path.parent.name / f"frame-{frame}.jpg", quality=90)
    (gallery := Gallery(scratch / "bursts")).add(scratch / "in")
    print_row("", "five frames of it", *figures(gallery, task, task.queries))


def turned(data: Path, scratch: Path) -> None:
    """Oblong images are turned by quarters, as a crop would hold them; others by any angle."""
    task, random = of_training_images(data, 5), np.random.default_rng(0)
    queries = [
        image.rotate(90 * int(random.integers(4)), expand=True)
        if image.width > 1.5 * image.height
        else image.rotate(random.uniform(0, 360), Image.Resampling.BICUBIC, fillcolor="grey")
        for image in opened(task.queries)
    ]
    gallery = enrolled(task, scratch)
    print_row(data.name, "upright queries", *figures(gallery, task, task.queries))
    print_row("", "turned queries", *figures(gallery, task, queries))
    gallery.tune(any_orientation=True)
    print_row("", "turned, `--any-orientation`", *figures(gallery, task, queries))


if __name__ == "__main__":
    print_header("set", "", *COLUMNS)
    run_part(__doc__, tested, simulated, bursts, turned)
