"""What an evaluation could not compute, or should be read with care, and why."""

import numpy as np

from seenbefore.evaluation.intervals import proportion
from seenbefore.evaluation.outcomes import Outcomes
from seenbefore.gallery.snapshot import Snapshot
from seenbefore.gallery.testset import TestSet
from seenbefore.wording import count

BOTH_KINDS = "AUROC, OSCR, false accepts and balanced accuracy"
FAR_SHORT = 0.1  # of the forecast


def caveats(gallery: Snapshot, test: TestSet | None, outcomes: Outcomes) -> list[str]:
    known, lone = outcomes.known, len(gallery.info.classes) == 1
    notes = _of_test(gallery, test, known) if test else _of_folds(known, lone)
    if test:
        notes += _of_forecast(gallery, outcomes)
    if (held := len(gallery.classes)) < (total := len(gallery.info.classes)):
        which = "the tested ones and their rivals" if test else "a sample, with its nearest rivals"
        notes.append(f"This covers {held:,} of the gallery's {total:,} classes: {which}.")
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
    spellings = {_bare(name): name for name in names}
    for name in sorted({each.label or "" for each in test.images} - names.keys()):
        if meant := spellings.get(_bare(name)):
            notes.append(f"{name!r} counted as unknown; if it is {meant!r}, rename its folder.")
    return notes


def _of_forecast(gallery: Snapshot, outcomes: Outcomes) -> list[str]:
    accepted, expected = outcomes.accepted[outcomes.known], gallery.fit.calibration.known_accepted
    if not len(accepted) or proportion(accepted).high > expected - FAR_SHORT:
        return []
    return [
        f"The gallery expected to accept {expected:.0%} of known images, not "
        f"{accepted.mean():.0%}: these may be taken differently from its examples. If so, add some "
        "like them."
    ]


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())) or name
