"""How well subjects are found, whatever their class. A data folder has train/, test/, and train.csv
and test.csv with each box in pixels.

folds: three-fold cross-validation on the training scenes, with all of them and with five.
alone: a finder that has seen no scene, only crops that are pasted on drawn clutter.
peer: recall and speed on the test scenes, beside DETR in OpenVINO. Needs the extra `peers`.
"""

import csv
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image
from tasks import print_header, print_row, run_part

from seenbefore import Gallery
from seenbefore.arrays import evenly
from seenbefore.detection.geometry import around, iou
from seenbefore.images.patterns import clutter

Boxes = dict[Path, np.ndarray]  # in fractions
FOLDS, FEW, ROUNDS = 3, 5, 2
PASTED_SCENES, PASTED_SIDE, PASTED_SHARE = 60, 640, (0.06, 0.6)
DETR, DETR_CONFIDENCE = "facebook/detr-resnet-50", 0.5


def truth(root: Path, part: str) -> Boxes:
    boxes = {path: [] for path in sorted((root / part).iterdir())}
    for row in csv.DictReader((root / f"{part}.csv").read_text().splitlines()):
        path, edges = (
            root / row["path"],
            [float(row[e]) for e in ("left", "top", "right", "bottom")],
        )
        boxes[path].append(np.divide(edges, Image.open(path).size * 2))
    return {path: np.reshape(own, (-1, 4)) for path, own in boxes.items()}


def taught(path: Path, lessons: Boxes) -> Gallery:
    (gallery := Gallery(path)).tune(finder=list(lessons), boxes=lessons)
    return gallery


def found_by(gallery: Gallery, scenes: Iterable[Path]) -> Boxes:
    found = {path: [] for path in scenes}
    for item in gallery.queries(list(found), find=True):
        found[item.content].append(item.box)
    return {path: np.reshape(own, (-1, 4)) for path, own in found.items()}


def figures(found: Boxes, true: Boxes) -> tuple[float, float]:
    """The percentage of subjects found at an IoU of 0.5, and other boxes for each 100 scenes."""
    hits = 0
    for path, own in found.items():
        for box in true[path]:
            if (overlaps := iou(box, own)).max(initial=0) >= 0.5:
                hits, own = hits + 1, np.delete(own, overlaps.argmax(), axis=0)
    others = sum(map(len, found.values())) - hits
    return 100 * hits / sum(len(true[path]) for path in found), 100 * others / len(found)


def folds(root: Path, scratch: Path) -> None:
    true = truth(root, "train")
    print_header("set", "scenes taught", "found, %", "other boxes in 100 scenes")
    for most in (len(true), FEW):
        found: Boxes = {}
        for fold in range(FOLDS):
            hidden = list(true)[fold::FOLDS]
            shown = evenly([path for path in true if len(true[path]) and path not in hidden], most)
            gallery = taught(scratch / f"{most}-{fold}", {path: true[path] for path in shown})
            found |= found_by(gallery, hidden)
        print_row(root.name, len(shown), *figures(found, true))


def alone(root: Path, scratch: Path) -> None:
    random, lessons = np.random.default_rng(0), {}
    crops = [
        (image := Image.open(path)).crop((box * (image.size * 2)).tolist())
        for path, own in truth(root, "train").items()
        for box in own
    ]
    for number in range(PASTED_SCENES):
        scene, crop = clutter(number).resize((PASTED_SIDE,) * 2), crops[random.integers(len(crops))]
        size = np.exp(random.uniform(*np.log(PASTED_SHARE))) * np.divide(crop.size, max(crop.size))
        box = around(random.uniform(size / 2, 1 - size / 2), size)
        edges = np.rint(box * PASTED_SIDE).astype(int)
        scene.paste(crop.resize((edges[2:] - edges[:2]).tolist()), edges[:2].tolist())
        scene.save(path := scratch / f"{number}.png")
        lessons[path] = box[None]
    true = truth(root, "test")
    print_header("set", "found, %", "other boxes in 100 scenes")
    print_row(root.name, *figures(found_by(taught(scratch / "gallery", lessons), true), true))


def detr(side: int) -> Callable[[list[Path]], Boxes]:
    """Any of its classes counts."""
    import peers  # first, since it turns usage reports off

    model = peers.compiled_detr(DETR, side)

    def find(scenes: list[Path]) -> Boxes:
        found: Boxes = {}

        def keep(request: object, path: Path) -> None:
            logits, spans = (request.get_output_tensor(n).data[0] for n in range(2))
            sure = peers.softmax(logits, axis=1)[:, :-1].max(axis=1) > DETR_CONFIDENCE
            found[path] = around(spans[sure, :2], spans[sure, 2:])

        model.set_callback(keep)
        for path in scenes:
            model.start_async(peers.detr_input(path, side), path)
        model.wait_all()
        return found

    return find


def peer(root: Path, scratch: Path) -> None:
    true, gallery = truth(root, "test"), Gallery(scratch / "gallery")
    gallery.add(root / "train", boxes=root / "train.csv")
    start = time.perf_counter()
    gallery.queries([], find=True)
    print(f"Learning took {time.perf_counter() - start:.0f} s.")

    def named(scenes: list[Path]) -> Boxes:
        found = {path: [] for path in scenes}
        for answer in gallery.classify(scenes, find=True):
            found[Path(answer.path)] += [answer.box] * bool(answer.box)
        return {path: np.reshape(own, (-1, 4)) for path, own in found.items()}

    rivals = {
        "finding": lambda scenes: found_by(gallery, scenes),
        "finding and naming": named,
        "DETR at 800 pixels, its makers' size": detr(800),
        "DETR at 256 pixels": detr(256),
    }
    rates, results = dict.fromkeys(rivals, 0.0), {}
    for find in rivals.values():
        find(list(true)[:4])
    for _ in range(ROUNDS):
        for name, find in rivals.items():
            start = time.perf_counter()
            results[name] = find(list(true))
            rates[name] = max(rates[name], len(true) / (time.perf_counter() - start))
    print_header("", "found, %", "other boxes in 100 scenes", "scenes a second")
    for name in rivals:
        print_row(name, *figures(results[name], true), f"{rates[name]:.2f}")


if __name__ == "__main__":
    run_part(__doc__, folds, alone, peer)
