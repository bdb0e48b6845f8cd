"""The meta-classifier paper's experiment, in percent: before and after classes are added."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import logit
from tasks import Task, classes_of, copy_by_class, print_header, print_row

import seenbefore
from seenbefore import Gallery
from seenbefore.scoring import roc

THRESHOLDS = (0.5, 0.8, 0.9, 0.95, 0.99, 0.999)
# A joint epoch shows the encoder eleven times the images, so there are fewer, at a higher rate.
RECIPES = {"meta": {}, "meta-joint": {"epochs": 4, "learning_rate": 1e-3}}
TRAINED_SHARE = 0.9  # of each known class's examples; the others set the gallery's own threshold


def rows(gallery: Gallery, task: Task, trained: bool, added: bool) -> None:
    answers, known = list(gallery.classify(task.queries)), task.known
    scores = np.array([answer.score for answer in answers])
    named = classes_of(task.queries) == [answer.nearest for answer in answers]
    thresholds = [*(logit(THRESHOLDS) if trained else []), answers[0].threshold]
    accepted = scores >= np.array(thresholds)[:, None]
    right = accepted & named
    shares = (
        {"known named right": right[:, known], "added named right": right[:, ~known]}
        if added
        else {"known named right": right[:, known], "unknown rejected": ~accepted[:, ~known]}
    )
    if added:
        shares["any rejected"] = ~accepted
    blanks = [] if trained else [""] * len(THRESHOLDS)
    for title, hits in shares.items():
        print_row("after" if added else "before", title, *blanks, *(100 * hits.mean(axis=1)))
    if not added:
        oscr = roc.oscr(scores[known], named[known], scores[~known])
        print_row("before", "OSCR", *[""] * len(THRESHOLDS), 100 * oscr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recipes", nargs="+", default=[*RECIPES, "frozen"])
    options = parser.parse_args()
    task = Task.read(options.folder, 10**6)
    new = sorted({*options.folder.glob("train/*/*")} - {*task.examples})
    for recipe in options.recipes:
        with tempfile.TemporaryDirectory() as scratch:
            work, encoder = Path(scratch), None
            examples = copy_by_class(task.examples, work / "known")
            if recipe in RECIPES:
                shots = int(TRAINED_SHARE * len(task.examples) / len({*classes_of(task.examples)}))
                trained = copy_by_class(Task.read(options.folder, shots).examples, work / "trained")
                given = RECIPES[recipe] | {"recipe": recipe, "hold_out": 0}
                encoder = seenbefore.train(trained, work / "net.onnx", **given).path
            gallery = Gallery(work / "gallery")
            gallery.add(examples, encoder=encoder)
            print_header(recipe, "", *map(str, THRESHOLDS), "its own threshold")
            rows(gallery, task, bool(encoder), added=False)
            gallery.add(copy_by_class(new, work / "new"))
            rows(gallery, task, bool(encoder), added=True)


if __name__ == "__main__":
    main()
