"""Evaluate a gallery on a test folder, or on its own examples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.evaluation.atlas import map_classes
from seenbefore.evaluation.comparison import Contender, contender
from seenbefore.evaluation.geometry import Space, measure_geometry
from seenbefore.evaluation.learning import by_class, learning_curve
from seenbefore.evaluation.mistakes import Mistakes, Picture, worst_mistakes
from seenbefore.evaluation.naming import measure_naming, subsets
from seenbefore.evaluation.outcomes import MOST_HELD_OUT, Outcomes, outcomes_of
from seenbefore.evaluation.rejection import measure_rejection
from seenbefore.evaluation.result import Evaluation
from seenbefore.files import PathLike, user_path
from seenbefore.gallery.caveats import caveats
from seenbefore.gallery.illustrating import worst_cases
from seenbefore.gallery.snapshot import Snapshot
from seenbefore.gallery.testset import TestSet
from seenbefore.images.decode import decode, thumbnail
from seenbefore.images.find import Found
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import STRANGER, Examples
from seenbefore.scoring.meta import META
from seenbefore.scoring.model import SCORERS, copies_needed
from seenbefore.scoring.protocol import Settings
from seenbefore.store import catalogue
from seenbefore.store.database import reading

EVERY_SCORER = "scorers"


def evaluate(
    path: Path, folder: Path | None, compare: Sequence[PathLike], progress: Progress
) -> Evaluation:
    gallery = Snapshot(path, to_be_covered=folder is not None)
    usual = gallery.toolkit.equipped(gallery.recipe.settings_for(gallery.size, {}))
    scorers, others = _rivals(compare, usual)
    if others and folder is None:
        raise SeenBeforeError("two galleries are compared on the same images; give a test folder")
    if scorers:  # each is fitted anew, and most need every class
        gallery.cover_all()
    test = TestSet.read(folder, [gallery, *others], progress) if folder else None
    queries = test.embedded[0] if test else None
    progress("Measuring", 0, None)
    outcomes = outcomes_of(gallery.examples, gallery.fitter.folds, gallery.fit, queries)

    names, groups, _ = (list(column) for column in zip(*gallery.classes.values(), strict=True))
    confidences, trained = gallery.fit.settings.reject_by == "confidence", gallery.trained
    naming = {
        name: measure_naming(outcomes, names, groups, asked, offered, confidences)
        for name, (asked, offered) in subsets(trained, len(names)).items()
    }
    examples = _by_column(gallery, gallery.examples.parted()[1])
    space, splits = Space(examples), _splits(gallery, examples, queries)
    distances = [(space if test else Space(shown)).distances(asked) for shown, asked in splits]
    parts = (
        {"all": np.ones(len(names), bool)}
        if trained is None
        else {"trained": trained, "added": ~trained}
    )
    geometry = {
        name: measure_geometry(space, np.vstack([np.zeros((0, 4)), *distances]), members)
        for name, members in parts.items()
    }
    classes = by_class(outcomes, names, np.bincount(examples.labels))
    weakest = [each.label for each in classes if each.right is not None and each.right < 1]
    return Evaluation(
        gallery=path.name,
        revision=gallery.info.revision,
        method=gallery.info.choice.description if gallery.info.choice else "",
        test_folder=str(folder) if folder else None,
        naming={name: part for name, part in naming.items() if part},
        rejection=measure_rejection(outcomes),
        geometry={name: part for name, part in geometry.items() if part},
        map=map_classes(space.centres, names),
        trained=None if trained is None else [names[c] for c in np.flatnonzero(trained)],
        classes=classes,
        learning_curve=learning_curve(splits, gallery.fit.settings),
        mistakes=_mistakes(gallery, test, outcomes),
        heat_maps=worst_cases(gallery, test, outcomes, weakest),
        notes=caveats(gallery, test, outcomes),
        comparison=list(_contenders(gallery, outcomes, test, scorers, others, progress)),
        duplicates=test.duplicates if test else {},
        failed=test.failed if test else {},
    )


def _rivals(
    compare: Sequence[PathLike], usual: Settings
) -> tuple[dict[str, Settings], list[Snapshot]]:
    scorers, galleries = {}, []
    for rival in compare:
        name, _, rejection = rival.partition(":") if isinstance(rival, str) else ("", "", "")
        if name in (EVERY_SCORER, *SCORERS) and rejection in ("", "distance", "confidence"):
            by_confidence = rejection == "confidence"
            usable = [scorer for scorer in SCORERS if scorer != META or usual.head]
            for scorer in usable if name == EVERY_SCORER else [name]:
                settings = replace(
                    usual, scorer=scorer, reject_by="confidence" if by_confidence else "distance"
                )
                scorers[scorer + ":confidence" * by_confidence] = settings
        elif user_path(rival).exists():
            galleries.append(Snapshot(user_path(rival), to_be_covered=True))
        else:
            raise SeenBeforeError(
                f"{rival} is neither a gallery nor a scorer; the scorers are {', '.join(SCORERS)}, "
                f"or {EVERY_SCORER} for all, each with an optional :confidence"
            )
    return scorers, galleries


def _contenders(
    gallery: Snapshot,
    ours: Outcomes,
    test: TestSet | None,
    scorers: dict[str, Settings],
    others: list[Snapshot],
    progress: Progress,
) -> Iterator[Contender]:
    """Each scorer gets the gallery's views, and a threshold from its examples alone."""
    if scorers or others:
        yield contender(gallery.path.name, ours)
    gallery.ensure_copies(max((map(copies_needed, scorers.values())), default=0), progress)
    fitter, queries = gallery.fitter, test.embedded[0] if test else None
    for name, settings in counted(scorers.items(), progress, "Comparing", len(scorers)):
        fit = fitter.fit(settings, gallery.goal)
        yield contender(name, outcomes_of(fitter.examples, fitter.folds, fit, queries), ours)
    for other, embedded in zip(others, test.embedded[1:] if test else [], strict=True):
        theirs = outcomes_of(other.examples, other.fitter.folds, other.fit, embedded)
        yield contender(str(other.path), theirs, ours)


def _by_column(gallery: Snapshot, known: Examples) -> Examples:
    """With classes numbered from 0."""
    return replace(known, labels=np.searchsorted(list(gallery.classes), known.labels))


def _splits(
    gallery: Snapshot, examples: Examples, queries: Examples | None
) -> list[tuple[Examples, Examples]]:
    """Pairs of examples, and known queries that are not among them."""
    if queries is not None:
        known = _by_column(gallery, queries[queries.labels != STRANGER])
        return [(examples, known)] if len(known) else []
    folds = gallery.fitter.folds[gallery.examples.labels != STRANGER]
    enough = max(1, 5 * MOST_HELD_OUT // len(folds))  # each split copies the examples
    return [
        (examples[folds != f], examples[folds == f]) for f in np.unique(folds[folds >= 0])[:enough]
    ]


def _mistakes(gallery: Snapshot, test: TestSet | None, outcomes: Outcomes) -> Mistakes:
    def small(found: Found) -> bytes | None:
        try:
            return thumbnail(decode(found))
        except ImageError:
            return None

    def example(row: int) -> Picture:
        listed = gallery.listed[row]
        with reading(gallery.path) as database:
            file = catalogue.images(database, [listed.id], strict=False).get(listed.id, b"")
        return Picture(listed.full_name, listed.label, small(Found(file)))

    if test is None:
        return worst_mistakes(outcomes, [each.label for each in gallery.listed], example, example)

    def query(row: int) -> Picture:
        image = test.images[row]
        return Picture(image.place, image.label, small(image.found))

    return worst_mistakes(outcomes, [each.label for each in test.images], query, example)
