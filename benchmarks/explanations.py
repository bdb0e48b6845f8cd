"""How faithful, how precise and how quick the heat maps are."""

import argparse
import csv
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from tasks import Task, copy_by_class, print_header, print_row

import seenbefore
from seenbefore import Gallery
from seenbefore.explain.explainer import METHODS
from seenbefore.explain.occlusion import plain_cover
from seenbefore.synthetic import draw_plate, invent_designs, write_plates

HIDDEN = 0.2
RANDOM_TRIES = 3


def score_of(gallery: Gallery, label: str, images: list[Image.Image]) -> np.ndarray:
    answers = gallery.classify(images, top=10**6)
    return np.array(
        [dict([(a.nearest, a.score), *(c[:2] for c in a.runners_up)])[label] for a in answers]
    )


def hidden(image: Image.Image, heat: np.ndarray) -> Image.Image:
    mask = np.zeros(heat.size, bool)
    mask[np.argsort(-heat, axis=None, kind="stable")[: round(HIDDEN * heat.size)]] = True
    return Image.composite(plain_cover(image), image, Image.fromarray(mask.reshape(heat.shape)))


def faithfulness(folder: Path, work: Path, images: int) -> None:
    """Against a random fifth of the patches, and against the same map shifted at random."""
    task, random = Task.read(folder, 5), np.random.default_rng(0)
    gallery = Gallery(work / f"{folder.name}.gallery")
    gallery.add(copy_by_class(task.examples, work / folder.name))
    known = random.permutation(np.array(task.queries)[task.known])
    queries = [path for path in known[: 2 * images] if gallery.classify_one(path).label][:images]
    for method in METHODS:
        gallery.explain(queries[0], method=method)
        drops, seconds = [], []
        for path in queries:
            start = time.perf_counter()
            explanation = gallery.explain(path, method=method)
            seconds.append(time.perf_counter() - start)
            image, heat = explanation.image, explanation.maps[0]
            shifts = random.integers(heat.values.shape, size=(RANDOM_TRIES, 2))
            maps = [heat.values, *(np.roll(heat.values, shift, (0, 1)) for shift in shifts)]
            grid = (gallery.info().choice.height // 14, gallery.info().choice.width // 14)
            noise = (Image.fromarray(random.random(grid, np.float32)) for _ in shifts)
            maps += [
                np.asarray(each.resize(image.size, Image.Resampling.NEAREST)) for each in noise
            ]
            scores = score_of(gallery, heat.label, [image, *(hidden(image, m) for m in maps)])
            drops.append(scores[0] - np.r_[scores[1], scores[2:].reshape(2, -1).mean(axis=1)])
        hottest, shifted, patches = np.mean(drops, axis=0)
        figures = hottest, hottest / patches, hottest / shifted, np.median(seconds), max(seconds)
        print_row(folder.name, method, *(f"{figure:.2f}" for figure in figures))


def emblems(work: Path) -> None:
    """Each state's first design is known; its second differs only in the emblem."""
    designs, random = invent_designs(60, family_size=2, seed=5), np.random.default_rng(5)
    for design in designs[::2]:
        (work / "twins" / design.name).mkdir(parents=True)
        for number in range(5):
            draw_plate(design, random).image.save(work / "twins" / design.name / f"{number}.jpg")
    gallery, hits = Gallery(work / "twins.gallery"), []
    gallery.add(work / "twins")
    for known, twin in zip(designs[::2], designs[1::2], strict=True):
        for _ in range(2):
            plate = draw_plate(twin, random)
            heat = gallery.explain(plate.image, against=known.name).maps[0]
            (x, y), (left, top, right, bottom) = (
                np.multiply(heat.hottest, plate.image.size),
                plate.emblem_box,
            )
            hits.append(left <= x <= right and top <= y <= bottom)
    print(f"\nThe hottest point is on the emblem in {sum(hits)} of {len(hits)} drawn plates.\n")


def characters(work: Path) -> None:
    data = work / "drawn"
    write_plates(data, classes=40, unknown=0, train=25, test=2, seed=5)
    inside: dict[Path, np.ndarray] = {}
    with (data / "boxes.csv").open() as file:
        for path, _, *edges in (row for row in csv.reader(file) if row[0].startswith("test")):
            left, top, right, bottom = map(int, edges)
            inside.setdefault(data / path, np.zeros((160, 320), bool))[top:bottom, left:right] = (
                True
            )
    print_header("masked in training", "saliency in the characters' boxes, %", "grad-cam")
    for mask in (0, 0.5):
        options = {"recipe": "resnet", "boxes": data / "boxes.csv", "epochs": 15, "hold_out": 0}
        trained = seenbefore.train(data / "train", work / f"{mask}.onnx", mask=mask, **options)
        gallery = Gallery(work / f"{mask}.gallery")
        gallery.add(data / "train", encoder=trained.path)
        shares = []
        for method in METHODS[1:]:
            maps = {path: gallery.explain(path, method=method).maps[0].values for path in inside}
            shares.append(
                100 * np.mean([m[inside[p]].sum() / m.sum() for p, m in maps.items() if m.any()])
            )
        print_row(f"{mask:.0%}", *shares)
    print(f"\nThe boxes cover {np.mean(list(inside.values())):.1%} of a plate.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--images", type=int, default=60)
    parser.add_argument("--drawn", action="store_true", help="the two tests on drawn plates too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_header(
            "set", "method", "drop", "over random patches", "over shifted", "seconds", "slowest"
        )
        for folder in options.folders:
            faithfulness(folder, Path(scratch), options.images)
        if options.drawn:
            emblems(Path(scratch))
            characters(Path(scratch))


if __name__ == "__main__":
    main()
