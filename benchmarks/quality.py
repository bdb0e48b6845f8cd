"""Open-set quality with default settings, beside the usual recipes, in percent."""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import peers
from sklearn.metrics import roc_auc_score
from tasks import Task, classes_of, copy_by_class, print_header, print_row

from seenbefore import Gallery, Prediction, priors


def oscr(task: Task, nearest: np.ndarray, scores: np.ndarray) -> float:
    """AUROC, with every known query that is named wrongly ranked last."""
    wrong = task.known & (nearest != classes_of(task.queries))
    return 100 * float(roc_auc_score(task.known, np.where(wrong, scores.min() - 1, scores)))


def oscr_of(task: Task, answers: list[Prediction]) -> float:
    return oscr(task, np.array([a.nearest for a in answers]), np.array([a.score for a in answers]))


class Peer:
    """One encoder's usual recipes on one data folder."""

    def __init__(self, encoder: str, whole: Task) -> None:
        self._encoder, paths = encoder, [*whole.examples, *whole.queries]
        self._rows = {path: row for row, path in enumerate(paths)}
        crops = (False, True) if encoder == peers.DINOV2 else (False,)  # as their makers do
        self._vectors = [peers.embed_with_openvino(paths, crop, encoder) for crop in crops]
        self._classes = np.unique(classes_of(whole.examples))
        self._names = peers.embed_names(list(self._classes)) if encoder == peers.SIGLIP2 else None

    def best(self, task: Task, shots: int) -> str:
        """Picked on the test images, which favours it."""
        found = [
            (oscr(task, self._classes[scores.argmax(axis=1)], scores.max(axis=1)), recipe)
            for vectors in self._vectors
            for recipe, scores in self._scored(task, shots, vectors).items()
        ]
        return "{:.1f} ({})".format(*max(found)) if found else ""

    def _scored(self, task: Task, shots: int, vectors: np.ndarray) -> dict[str, np.ndarray]:
        examples, queries = (
            vectors[[self._rows[path] for path in paths]] for paths in (task.examples, task.queries)
        )
        labels = np.searchsorted(self._classes, classes_of(task.examples))
        scored = {name: r(examples, labels, queries) for name, r in peers.RECIPES.items() if shots}
        if self._names is not None:
            scored |= peers.zero_shot(self._names, queries)
        if self._names is not None and shots:
            scored["Tip-Adapter"] = peers.tip_adapter(examples, labels, self._names, queries)
        return scored


def ours(task: Task, shots: int, tuning: str | None) -> list[object]:
    with tempfile.TemporaryDirectory() as scratch:
        gallery = Gallery(Path(scratch, "gallery"))
        if shots:
            gallery.add(copy_by_class(task.examples, Path(scratch, "examples")))
        else:
            gallery.add(descriptions=classes_of(task.examples).tolist())
        held = gallery.tune(**{tuning: True}) if tuning else gallery.info()
        answers, expected, every_stage = list(gallery.classify(task.queries)), held.expected, ""
        if held.choice.going_on is not None:
            with patch.object(priors, "CASCADE_WORK", 0):
                gallery.tune(balanced=True)
            every_stage = oscr_of(task, list(gallery.classify(task.queries)))
    accepted = np.array([answer.label is not None for answer in answers])
    kept, rejected = 100 * accepted[task.known].mean(), 100 * (~accepted[~task.known]).mean()
    forecast = 100 * expected.known_accepted if expected else float("nan")
    return [oscr_of(task, answers), every_stage, (kept + rejected) / 2, kept, forecast]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--shots", nargs="+", type=int, default=[0, 1, 5], help="0: names alone")
    parser.add_argument("--tune", choices=["fast", "best"])
    parser.add_argument(
        "--peers", nargs="*", choices=peers.REPOSITORIES, default=peers.REPOSITORIES
    )
    options = parser.parse_args()
    print_header(
        "set", "examples", "OSCR", "with every stage", "balanced", "known accepted", "its forecast",
        *(f"best recipe, {encoder}" for encoder in options.peers),
    )  # fmt: skip
    for folder in options.folders:
        whole = Task.read(folder, max(1, *options.shots))
        rivals = [Peer(encoder, whole) for encoder in options.peers]
        for shots in options.shots:
            task = Task.read(folder, shots or 1)
            theirs = (rival.best(task, shots) for rival in rivals)
            print_row(folder.name, shots, *ours(task, shots, options.tune), *theirs)


if __name__ == "__main__":
    main()
