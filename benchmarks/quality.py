"""Open-set quality with default settings, beside the usual recipes, in percent."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import peers
from sklearn.metrics import roc_auc_score
from tasks import Task, classes_of, copy_by_class, print_header, print_row

from seenbefore import Gallery


def oscr(task: Task, nearest: np.ndarray, scores: np.ndarray) -> float:
    """AUROC, with every known query that is named wrongly ranked last."""
    wrong = task.known & (nearest != classes_of(task.queries))
    return 100 * float(roc_auc_score(task.known, np.where(wrong, scores.min() - 1, scores)))


def usual_recipes(task: Task, queries: np.ndarray, cropped: bool) -> dict[str, float]:
    names, labels = np.unique(classes_of(task.examples), return_inverse=True)
    examples = peers.embed_with_openvino(task.examples, cropped)
    scored = {name: recipe(examples, labels, queries) for name, recipe in peers.RECIPES.items()}
    return {name: oscr(task, names[s.argmax(axis=1)], s.max(axis=1)) for name, s in scored.items()}


def ours(task: Task, fast: bool) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        gallery = Gallery(Path(scratch, "gallery"))
        gallery.add(copy_by_class(task.examples, Path(scratch, "examples")))
        expected = (gallery.tune(fast=True) if fast else gallery.info()).expected
        answers = list(gallery.classify(task.queries))
    nearest, scores = np.array([a.nearest for a in answers]), np.array([a.score for a in answers])
    accepted = np.array([answer.label is not None for answer in answers])
    kept, rejected = 100 * accepted[task.known].mean(), 100 * (~accepted[~task.known]).mean()
    forecast = 100 * expected.known_accepted if expected else float("nan")
    return [oscr(task, nearest, scores), (kept + rejected) / 2, kept, forecast]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--shots", nargs="+", type=int, default=[1, 5, 20])
    parser.add_argument("--fast", action="store_true", help="after tune --fast")
    options = parser.parse_args()
    print_header(
        "set", "examples", "OSCR", "balanced", "known accepted", "its forecast",
        "OSCR, nearest neighbour", "OSCR, best recipe",
    )  # fmt: skip
    for folder in options.folders:
        paths = Task.read(folder, 1).queries
        queries = {cropped: peers.embed_with_openvino(paths, cropped) for cropped in (False, True)}
        for shots in options.shots:
            task = Task.read(folder, shots)
            theirs = [usual_recipes(task, vectors, crop) for crop, vectors in queries.items()]
            plain = max(each["nearest neighbour"] for each in theirs)
            best = max(max(each.values()) for each in theirs)
            print_row(folder.name, shots, *ours(task, options.fast), plain, best)


if __name__ == "__main__":
    main()
