"""What each prior is worth: change one at a time, and measure on held-out training images.

    python benchmarks/ablation.py DATA/plates DATA/birds ... [--large] [--only PRIOR ...]

Each data folder gives three small galleries or a large one, and no test image is read. A prior is
judged on the galleries that consult it, by each measure's mean and largest change, in points.
"""

import argparse
import hashlib
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import numpy as np
from sklearn.metrics import pair_confusion_matrix
from tasks import classes_of, copy_by_class, print_header, print_row

from seenbefore import Gallery, priors
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.scoring import patch_matching
from seenbefore.scoring.roc import balance, oscr
from seenbefore.tables import read_table

# Known classes, examples of each, and classes whose images are given as negatives.
GALLERIES = ((24, 4, 0), (24, 1, 0), (6, 2, 4))
LARGE_GALLERY = (56, 7, 0)  # in place of those; a quarter of the classes stays unknown
UNKNOWN_CLASSES, QUERIES = 12, 6  # the latter of each class
NONE = {"design": (0, 0), "photo": (0, 0)}
# The value that turns a prior off, where there is one; otherwise one on each side of it.
SCORING = {
    "WHITENED_AXES": [0, 32], "CLASS_STRESS": [0], "ORIGIN_CLASSES": [1e-9, 1e9],
    "WHITENING_COPIES": [0], "KERNEL_SHARPNESS": [1.5, 6], "KERNEL_RIDGE": [0.005, 0.5],
    "KERNEL_OF_CLASSMATES": [1], "KERNEL_TIE_BREAK": [0], "KERNEL_SHORTEST_QUERY": [1e-6],
    "PROTOTYPE_CENTRE_SHARE": [0, 1], "NEGATIVE_REACH": [1e-9], "PATCH_WEIGHTS": [{}],
    "PATCH_SLACK": [0, 1], "MATCHED_EXAMPLES": [2], "MATCHED_CLASSES": [1], "MATCHED_GAP": [9],
    "WORST_PATCH_SHARE": [1], "LONE_MATCH": [1], "LONE_MATCH_TRUST": [1], "LOOK_ALIKES": [NONE],
    "SCATTER": [{"design": 0.1, "photo": 0.1}], "TRUSTED_KNOWN": [0], "TRUSTED_NEGATIVES": [1e-9],
    "COPY_CREDIT": [dict.fromkeys(NONE, ((0, 1), (1, 1)))], "LEAST_KNOWN_ACCEPTED": [0.3],
    "BANDWIDTH": [1], "FLAT_TOP": [0],
}  # fmt: skip
GROUPS = {
    "GROUP_CLASSES": [4], "GROUP_EXAMPLES": [1], "GROUP_TEMPERATURE": [0.035, 0.14],
    "GROUP_VOTE_TEMPERATURE": [0.1], "GROUP_VOTE_WEIGHT": [0],
    "GROUP_UNRELATED": [-9], "GROUP_FAINT": [-9], "GROUP_CONFIDENCE": [0],
}  # fmt: skip
DISCOVERY = {
    "CLUSTERING_SHRINKAGE": [1e9], "OVERFITTED": [0], "TRUSTED_PAIRS": [1e-9, 1e9],
    "NEAREST_TO_USUAL": [1], "NEAR_CLASS_SHARE": [0], "TRUSTED_CLASSES": [0],
    "SMOOTHING_NEIGHBOURS": [(0, 0, 0, 1)], "SMOOTHING_GATE": [-99], "DENSE_CUT": [0.6, 0.8],
    "SPARSE_CUTS": [((0, 1), (0.5, 0.5)), ((0, 1), (0.8, 0.8))], "REJECTION_SHARE": [0],
    "NOVELTY": [-99], "ACCEPTED_WEIGHT": [0], "CHANCE_NOVELTY": [0], "ABSENCE_NOVELTY": [0],
}  # fmt: skip
AUDIT = {
    "MISLABELLED_LEAD": [0], "ONE_CLASS": [((0, 1), (0.8, 0.8)), ((0, 1), (1, 1))],
    "TWO_CLASSES": [0.2, 0.6], "LEAST_PART": [0], "TOLD_APART": [2],
}  # fmt: skip
TUNING = {
    "CROWDING_OF_VARIETIES": [(8, 9)], "CROWDING_OF_DESIGNS": [9], "WIDEST_GAP_OF_VARIETIES": [9],
    "WIDEST_GAP_OF_DESIGNS": [9], "HELPER_WEIGHT": [1e-9], "COLOUR_WEIGHT": [1e-9],
    "LEAST_HELP": [0], "ENOUGH_TO_SEARCH": [10**6], "SHRINKAGES": [()], "SEARCH_DOUBT": [0],
    "ERROR_FLOOR": [1e-9], "MATCHING_ALLOWANCE": [0], "OSCR_SOFTNESS": [0], "COST_EXPONENT": [0],
}  # fmt: skip
Measures = dict[str, float]


class Episode:
    """A gallery of some classes, and further training images of those and of others."""

    def __init__(self, data: Path, work: Path, classes: int, shots: int, negatives: int) -> None:
        random = np.random.default_rng([classes, shots])
        folders = sorted(f for f in (data / "train").iterdir() if len(list(f.iterdir())) > 1)
        images = [sorted(folders[n].iterdir()) for n in random.permutation(len(folders))]
        classes = min(classes, 3 * len(images) // 4)
        known, others = images[:classes], images[classes:]
        # Examples and queries come from opposite ends, since neighbours may be of one burst.
        examples = [path for own in known for path in own[: min(shots, len(own) - 1)]]
        asked = (path for own in (*known, *others[:UNKNOWN_CLASSES]) for path in own[-QUERIES:])
        self.queries = [path for path in asked if path not in examples]
        self.truth, self.groups = classes_of(self.queries), {}
        self.known = np.isin(self.truth, classes_of(examples))
        if (table := data / "groups.csv").exists():
            rows = read_table(table, {"class": ["class"], "group": ["group"]})
            self.groups = {row["class"]: row["group"] for _, row in rows}
        self.path, self.table, self.cache = work / "gallery", table, EmbeddingCache(None)
        Gallery(self.path).add(copy_by_class(examples, work / "examples"))
        if negatives:
            Gallery(self.path).add(
                [p for own in others[-negatives:] for p in own[:4]], unknown=True
            )
        self.spoilt, self.planted = shutil.copy(self.path, work / "spoilt"), set()
        if shots > 2:
            self._spoil(Gallery(self.spoilt))

    def _spoil(self, gallery: Gallery) -> None:
        """Plant each kind of fault that an audit looks for."""
        names = [name for name, size in gallery.info().classes.items() if size > 3]
        for source, target in zip(names[:4], names[4:8], strict=True):
            gallery.move(moved := gallery.examples(source)[0].id, target)
            self.planted.add(("mislabelled", moved))
        gallery.merge(names[8], into=names[9])
        gallery.move([each.id for each in gallery.examples(names[10])[:2]], "twin")
        self.planted |= {("two classes", names[9]), ("same class", "twin")}

    def _copy(self) -> Gallery:
        return Gallery(shutil.copy(self.path, self.path.with_name("copy")))

    def scoring(self, search: bool = False) -> Measures:
        gallery = self._copy()
        info = gallery.tune(balanced=not search)
        answers = list(gallery.classify(self.queries, cache=self.cache))
        scores = np.array([answer.score for answer in answers])
        named = np.array([answer.nearest for answer in answers]) == self.truth
        known, unknown = scores[self.known], scores[~self.known]
        return {
            "OSCR": oscr(known, named[self.known], unknown),
            "balanced": balance(known, unknown, info.threshold),
            "forecast": -abs((known >= info.threshold).mean() - info.expected.known_accepted),
        }

    def tuning(self) -> Measures:
        return self.scoring(search=True)

    def grouping(self) -> Measures:
        """Of rejected images: right groups, less wrong ones."""
        if not self.groups:
            return {}
        (gallery := self._copy()).add(groups=self.table)
        answers = zip(gallery.classify(self.queries, cache=self.cache), self.truth, strict=True)
        marks = [
            0 if not a.group else 1 if a.group == self.groups.get(own) else -1
            for a, own in answers
            if not a.label
        ]
        return {"groups": float(np.mean(marks))}

    def discovery(self) -> Measures:
        """F1 over pairs of new images; and known images that stay out of the proposals."""
        gallery, known = Gallery(self.path), np.array(self.queries)[self.known]
        rows = gallery.discover(self.queries, cache=self.cache).rows
        clusters = np.array([row.cluster or -1 - place for place, row in enumerate(rows)])
        truth = np.where(self.known, np.arange(len(rows)).astype(str), self.truth)
        (_, false), (missed, found) = pair_confusion_matrix(truth, clusters)
        alone = gallery.discover(known, cache=self.cache).rows
        return {
            "pair F1": 2 * found / (2 * found + false + missed),
            "known left": float(np.mean([not row.cluster for row in alone])),
        }

    def audit(self) -> Measures:
        if not self.planted:
            return {}
        findings = Gallery(self.spoilt).audit()
        hits = sum(
            any((each.kind, what) in self.planted for what in (*each.examples, *each.labels))
            for each in findings
        )
        return {"audit F1": 2 * hits / (len(findings) + len(self.planted))}


def changes(
    measure: Callable[[], Measures], variants: dict[str, list]
) -> Iterator[tuple[tuple[str, str], Measures]]:
    consulted = set()

    class Watched(ModuleType):
        def __getattribute__(self, name: str) -> object:
            consulted.add(name)
            return super().__getattribute__(name)

    def anew() -> Measures:
        patch_matching.forget_matches()
        return measure()

    priors.__class__ = Watched
    usual = anew() if variants else {}
    priors.__class__ = ModuleType
    for name in variants.keys() & consulted if usual else ():
        for value in variants[name]:
            with patch.object(priors, name, value):
                yield (name, repr(value)), {k: 100 * (v - usual[k]) for k, v in anew().items()}


def remember_outputs() -> Callable:
    """Each image goes through the encoders once."""
    kept, run = {}, Embedder._outputs

    def outputs(embedder: Embedder, image: object, known: dict | None = None) -> dict:
        views = embedder.features.gains
        own = kept.setdefault((embedder.features.shape, hashlib.md5(image.tobytes()).digest()), {})
        if not own.keys() >= views.keys():
            own |= run(embedder, image, known)
        return {view: own[view] for view in views}

    return outputs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", metavar="PRIOR")
    parser.add_argument("--large", action="store_true")
    options, found = parser.parse_args(), defaultdict(list)
    for folder in options.folders:
        for sizes in [LARGE_GALLERY] if options.large else GALLERIES:
            with (
                tempfile.TemporaryDirectory() as scratch,
                patch.object(Embedder, "_outputs", remember_outputs()),
            ):
                episode = Episode(folder, Path(scratch), *sizes)
                for measure, variants in (
                    (episode.scoring, SCORING), (episode.grouping, GROUPS),
                    (episode.discovery, DISCOVERY), (episode.audit, AUDIT),
                    (episode.tuning, TUNING),
                ):  # fmt: skip
                    wanted = {n: v for n, v in variants.items() if n in (options.only or [n])}
                    for variant, change in changes(measure, wanted):
                        found[variant].append(change)
    print_header("prior", "changed to", "galleries", "mean change (largest)")
    for variant, each in sorted(found.items()):
        columns = {measure: [change[measure] for change in each] for measure in each[0]}
        cells = (f"{m} {np.mean(v):+.1f} ({max(v, key=abs):+.1f})" for m, v in columns.items())
        print_row(*variant, len(each), ", ".join(cells))
