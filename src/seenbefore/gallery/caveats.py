"""What an evaluation could not compute, or should be read with care, and why."""

import numpy as np

from seenbefore.evaluation.outcomes import Outcomes
from seenbefore.gallery.snapshot import Snapshot
from seenbefore.gallery.testset import TestSet
from seenbefore.wording import count, listing

BOTH_KINDS = "AUROC, OSCR, false accepts and balanced accuracy"


def caveats(gallery: Snapshot, test: TestSet | None, outcomes: Outcomes) -> list[str]:
    known, lone = outcomes.known, len(gallery.classes) == 1
    notes = _of_test(gallery, test, known) if test else _of_folds(known, lone)
    if lone:
        notes.append("With one class, naming cannot fail, and there is no StdAAD, GRR or map.")
    if max(gallery.info.classes.values()) == 1 and gallery.examples.copies is None:
        notes.append("With one example a class, there is no spectrum, GRR or learning curve.")
    if gallery.trained is not None and len(set(gallery.trained)) == 1:
        which = "every one" if gallery.trained[0] else "none"
        notes.append(
            f"The encoder was trained on {which} of these classes, so some subsets are empty."
        )
    return notes


def _of_folds(known: np.ndarray, lone: bool) -> list[str]:
    notes = [
        "The gallery was tuned on these same examples, and real unknowns are often closer than "
        "hidden classes are, so these figures run high. A test folder gives fair ones."
    ]
    if not known.any():
        notes.append(
            "No class has a second, different example to hold out, so accuracy, distances, "
            f"{BOTH_KINDS} are missing."
        )
    elif lone and known.all():
        notes.append(f"No class can be hidden, so {BOTH_KINDS} are missing; use add --unknown.")
    return notes


def _of_test(gallery: Snapshot, test: TestSet, known: np.ndarray) -> list[str]:
    notes = []
    if test.duplicates:
        notes.append(
            f"Left out {count(len(test.duplicates), 'test image')} that the gallery has already."
        )
    if test.failed:
        notes.append(f"Could not use {count(len(test.failed), 'test image')}.")
    if not len(known):
        notes.append(
            "The test folder has no new images in class subfolders, so no rate can be given."
        )
    elif not known.any():
        notes.append(
            f"No test class is in the gallery, so accuracy, distances, {BOTH_KINDS} are missing."
        )
    elif known.all():
        notes.append(
            f"Every test class is in the gallery, so {BOTH_KINDS} are missing; add a subfolder of "
            "images that belong to none."
        )
    names = gallery.info.classes
    folded = {name.casefold() for name in names}
    tested = sorted({each.label or "" for each in test.images})
    if misspelt := [name for name in tested if name not in names and name.casefold() in folded]:
        notes.append(
            f"{listing(misspelt)} counted as unknown, but differs from a class only in case."
        )
    return notes
