"""What an evaluation could not compute, or should be read with care, and why."""

import numpy as np

from seenbefore import priors
from seenbefore.evaluation.intervals import proportion
from seenbefore.evaluation.outcomes import Outcomes
from seenbefore.evaluation.test_set import Case, TestSet
from seenbefore.index.reader import Revision
from seenbefore.wording import count

BOTH_KINDS = "AUROC, OSCR, false accepts and balanced accuracy"


def caveats(
    case: Case, test: TestSet | None, outcomes: Outcomes, trained: np.ndarray | None
) -> list[str]:
    revision, subset = case.revision, case.subset
    known, lone = outcomes.known, len(revision.classes) == 1
    notes = _of_test(revision, test, known) if test else _of_folds(known, lone)
    if test:
        notes += _of_forecast(revision, outcomes)
    if revision.described and not test:
        left_out = count(len(revision.described), "class")
        notes.append(f"This leaves out {left_out} without examples; a test folder covers all.")
    if (held := len(subset.classes)) < (total := len(revision.classes) - len(revision.described)):
        which = "the tested ones and their rivals" if test else "a sample, with its nearest rivals"
        notes.append(f"This covers {held:,} of the gallery's {total:,} classes: {which}.")
    if lone:
        notes.append("With one class, naming cannot fail, and there is no StdAAD, GRR or map.")
    if (
        max(revision.sizes[label] for label in revision.classes) == 1
        and subset.embedded.copies is None
    ):
        notes.append("With one example a class, there is no spectrum, GRR or learning curve.")
    if trained is not None and len(set(trained)) == 1:
        which = "every one" if trained[0] else "none"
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


def _of_test(revision: Revision, test: TestSet, known: np.ndarray) -> list[str]:
    notes = list(test.notes)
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
    names = {row.name for row in revision.classes.values()}
    spellings = {_bare(name): name for name in sorted(names)}
    for name in sorted({each.label or "" for each in test.items} - names):
        if meant := spellings.get(_bare(name)):
            notes.append(f"{name!r} counted as unknown; if it is {meant!r}, rename its folder.")
    return notes


def _of_forecast(revision: Revision, outcomes: Outcomes) -> list[str]:
    accepted, expected = outcomes.accepted[outcomes.known], revision.fit.calibration.known_accepted
    if not len(accepted) or proportion(accepted).high > expected - priors.FAR_SHORT:
        return []
    return [
        f"The gallery expected to accept {expected:.0%} of known images, not "
        f"{accepted.mean():.0%}: these may be taken differently from its examples. If so, run tune "
        "--field on some like them, or add some as examples."
    ]


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())) or name
