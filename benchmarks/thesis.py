"""The thesis's experiment on drawn plates, in percent.

Each run leaves its result in the work folder, so runs can be made one at a time with --runs.
"""

import argparse
import csv
import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tasks import Task, classes_of, copy_by_class, print_header, print_row

import seenbefore
from seenbefore import Gallery
from seenbefore.evaluation.comparison import McNemar
from seenbefore.images.augment import masked_copy
from seenbefore.parallel import ordered_map
from seenbefore.synthetic import draw_plate, invent_designs

MARGINS = (0, 0.2, 0.4, 0.8)
RUNS = {
    **{f"resnet-{margin}": {"recipe": "resnet", "margin": margin} for margin in MARGINS},
    "resnet-softmax": {"recipe": "resnet", "loss": "softmax"},
    "vgg-0.4": {"recipe": "vgg", "margin": 0.4},
    "vgg-softmax": {"recipe": "vgg", "loss": "softmax"},
    "never-masked": {"recipe": "resnet", "margin": 0.4, "mask": 0},
    "always-masked": {"recipe": "resnet", "margin": 0.4, "mask": 1},
}
MASKINGS = ("never-masked", "always-masked", "resnet-0.4")
SCORERS = ("gaussian-full", "cosine")  # the first makes the copies that geometry wants
SUBSETS = ("trained", "added", "added among all")
# Designs, and images of each for training and for testing: the thesis's table 4.1.
KINDS = {"trained": (69, 59, 25), "added": (59, 20, 9), "unknown": (40, 12, 5)}
EXAMPLES, GREY = 20, 150


def draw(data: Path) -> None:
    designs, random = invent_designs(168, family_size=4, seed=2021), np.random.default_rng(0)
    unknown = 4 * np.arange(40) + random.integers(4, size=40)  # one each of 40 states
    order = [*random.permutation(np.setdiff1d(np.arange(168), unknown)), *unknown]
    kinds = [kind for kind, (count, _, _) in KINDS.items() for _ in range(count)]

    def draw_design(job: tuple[int, str]) -> list[tuple]:
        (index, kind), boxes = job, []
        design, random, (_, train, test) = designs[index], np.random.default_rng(index), KINDS[kind]
        for number in range(train + test):
            plate = draw_plate(design, random)
            fractions = np.array(plate.character_boxes) / np.tile(plate.image.size, 2)
            versions = {"test": 0, "test-masked": 1} if number >= train else {kind: 0}
            if kind != "unknown" and number < EXAMPLES:
                versions |= {"examples-0": 0, "examples-0.5": 0.5, "examples-1": 1}
            for part, chance in versions.items():
                path = Path(part, design.name, f"{number:02}.jpg")
                (data / path).parent.mkdir(parents=True, exist_ok=True)
                masked_copy(plate.image, random, fractions, chance, GREY).save(data / path)
                boxes += [
                    (path, *box) for box in plate.character_boxes if part in ("trained", "test")
                ]
        return boxes

    drawn = ordered_map(draw_design, zip(order, kinds, strict=True), os.cpu_count())
    boxes = [row for rows in drawn for row in rows]
    for name, rows in (
        ("groups.csv", [("class", "group"), *((d.name, d.state) for d in designs)]),
        ("boxes.csv", [("path", "left", "top", "right", "bottom"), *boxes]),
    ):
        with (data / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)


def run(name: str, work: Path, epochs: int) -> dict:
    data, encoder, options = work / "data", work / f"{name}.onnx", {"mask": 0.5} | RUNS[name]
    if not encoder.exists():
        seenbefore.train(
            data / "trained",
            encoder,
            boxes=data / "boxes.csv",
            epochs=epochs,
            hold_out=0,
            **options,
        )
    gallery = Gallery(work / f"{name}.gallery")
    gallery.path.unlink(missing_ok=True)
    gallery.add(data / f"examples-{options['mask']}", groups=data / "groups.csv", encoder=encoder)
    gallery.add(data / "unknown", unknown=True)
    result: dict = {}
    for scorer in SCORERS[name in MASKINGS[:2] :]:
        gallery.tune(scorer=scorer)
        evaluation = gallery.evaluate(data / "test", compare=f"{scorer}:confidence")
        naming = evaluation.naming
        result[scorer] = [
            *(naming[subset].mean_accuracy.value for subset in SUBSETS),
            naming["added among all"].group_accuracy,
            naming["all"].mean_average_precision,
            *(each.balanced_accuracy for each in evaluation.comparison),
        ]
    result["geometry"] = {
        part: [g.spread.maad, g.spread.stdaad, g.grr, 100 * g.spectrum[0]]
        for part, g in evaluation.geometry.items()
    }
    if name in MASKINGS:
        right, known = [], gallery.info().classes
        for part in ("test", "test-masked"):
            paths = [path for path in sorted(data.glob(f"{part}/*/*")) if path.parent.name in known]
            right.append(classes_of(paths) == [a.nearest for a in gallery.classify(paths)])
        result["masking"] = [each.mean() for each in right], asdict(McNemar.of(*right))
    return result


def report(results: dict[str, dict], plot: Path) -> None:
    print_header(
        "run", "scorer", *SUBSETS, "their state", "mAP",
        "known or not, by distance", "by confidence",
    )  # fmt: skip
    for name in (name for name in RUNS if name not in MASKINGS[:2]):
        for scorer in SCORERS[::-1]:
            print_row(name, scorer, *(100 * figure for figure in results[name][scorer]))
    print()
    print_header("run", "unmasked test images", "masked", "McNemar's p")
    for name in MASKINGS:
        accuracies, test = results[name]["masking"]
        print_row(name, *(100 * each for each in accuracies), f"{test['p']:.2g}")
    figure = Figure(figsize=(12, 2.8), layout="constrained")
    titles = ("MAAD, radians", "StdAAD, radians", "GRR", "first principal axis, % of spread")
    for column, (axes, title) in enumerate(zip(figure.subplots(1, 4), titles, strict=True)):
        for part in ("trained", "added"):
            values = [results[f"resnet-{margin}"]["geometry"][part][column] for margin in MARGINS]
            axes.plot(MARGINS, values, "o-", label=f"{part} classes")
        axes.set(title=title, xlabel="ArcFace margin", xticks=MARGINS, ylim=(0, None))
    axes.legend(title="drawn plates")
    figure.savefig(plot, dpi=90)


def on_real_plates(folder: Path, name: str, work: Path) -> None:
    """Such a set has no boxes, so nothing is masked."""
    shutil.rmtree(work / "real", ignore_errors=True)
    examples = copy_by_class(Task.read(folder, EXAMPLES).examples, work / "real" / "examples")
    if not (encoder := work / f"real-{name}.onnx").exists():
        seenbefore.train(examples, encoder, epochs=200, hold_out=0, **RUNS[name])
    print_header("encoder", "scorer", "accuracy", "OSCR")
    for title, chosen, scorers in ((name, encoder, ["cosine"]), ("frozen default", None, [])):
        gallery = Gallery(work / "real" / f"{title}.gallery")
        gallery.add(examples, encoder=chosen)
        for each in gallery.evaluate(folder / "test", compare=scorers or "prototype").comparison:
            scorer = each.name if each.naming else "auto"
            print_row(title, scorer, 100 * each.accuracy, 100 * each.oscr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--runs", nargs="*", choices=RUNS, default=RUNS)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--real", type=Path, help="a set of real plates, for the best run")
    options = parser.parse_args()
    work = options.work
    if not (work / "data" / "boxes.csv").exists():
        draw(work / "data")
    files = {name: work / f"{name}.json" for name in RUNS}
    for name in options.runs:
        if not files[name].exists():
            files[name].write_text(json.dumps(run(name, work, options.epochs)))
    if all(file.exists() for file in files.values()):
        results = {name: json.loads(file.read_text()) for name, file in files.items()}
        report(results, work / "margins.png")
        if options.real:
            recipes = (name for name in RUNS if name not in MASKINGS[:2])
            on_real_plates(options.real, max(recipes, key=lambda n: results[n]["cosine"][2]), work)


if __name__ == "__main__":
    main()
