"""Evaluate a gallery on a test folder, or on its own examples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.features import Embedding
from seenbefore.errors import ImageError, SeenBeforeError, Stale
from seenbefore.evaluation.advice import better_threshold
from seenbefore.evaluation.caveats import caveats
from seenbefore.evaluation.closed_set import closed_set_metrics, subsets
from seenbefore.evaluation.comparison import Contender, contender
from seenbefore.evaluation.geometry import ClassGaussians, Geometry, measure_geometry
from seenbefore.evaluation.heat_maps import worst_cases
from seenbefore.evaluation.learning import by_class, learning_curve
from seenbefore.evaluation.mistakes import Mistakes, Picture, worst_mistakes
from seenbefore.evaluation.open_set import open_set_metrics
from seenbefore.evaluation.outcomes import MOST_HELD_OUT, Outcomes, outcomes_of
from seenbefore.evaluation.projection import ProjectedClass, project_classes
from seenbefore.evaluation.reliability import reliability
from seenbefore.evaluation.result import Evaluation
from seenbefore.evaluation.test_set import Case, TestSet
from seenbefore.files import PathLike, user_path
from seenbefore.images.decode import thumbnail
from seenbefore.index.choice import describe_choice
from seenbefore.index.fitter import embed_copies, embed_empty_frames, fitter
from seenbefore.index.predictor import Predictor
from seenbefore.index.reader import Revision
from seenbefore.index.refit import embed_stored
from seenbefore.inputs.items import Item
from seenbefore.inputs.labels import Labeller
from seenbefore.inputs.stream import Subjects
from seenbefore.progress import Progress, counted
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.model import NO_EXAMPLE
from seenbefore.scoring.scorers import SCORERS, copies_needed
from seenbefore.scoring.scorers.base import META, Settings
from seenbefore.store.worn_copies import Key
from seenbefore.tuning.calibration import Goal

EVERY_SCORER = "scorers"


def evaluate(
    predictor: Predictor,
    folder: Path | None,
    subjects: Subjects | None,
    labeller: Labeller,
    compare: Sequence[PathLike],
    progress: Progress,
) -> Evaluation:
    revision = predictor.revision
    usual = revision.config.settings_for(revision.sizes.total() or 1, {}, revision.encoders.head)
    scorers, others = _rivals(compare, replace(usual, names=revision.texts.names))
    if revision.only_described and (scorers or folder is None):
        raise SeenBeforeError(
            "{gallery} has only descriptions, so it needs a test folder, and has no scorer",
            revision.path,
        )
    if others and folder is None:
        raise SeenBeforeError("two galleries are compared on the same images; give a test folder")
    if subjects and folder is None:
        raise SeenBeforeError("boxes, given or found, are for test images; give their folder too")
    if (labeller.given or labeller.level) and folder is None:
        raise SeenBeforeError("labels are for test images; give their folder too")
    revisions = [revision, *others]
    test = TestSet.read(folder, subjects, labeller, revisions, progress) if folder else None
    case, *rivals = test.cases if test else [Case(revision, revision.covering())]
    if scorers:  # each is fitted anew, and most need every class
        case = case._replace(subset=revision.read())
    case, *rivals = (
        each._replace(subset=each.subset.distinct(each.revision.fit.near_copy))
        for each in (case, *rivals)
    )
    progress("Measuring", 0, None)
    outcomes, subset = outcomes_of(case, revision.fit), case.subset

    names = [row.name for row in case.classes.values()]
    groups = [row.group for row in case.classes.values()]
    confidences = revision.fit.settings.reject_by == "confidence"
    trained = None if revision.trained is None else np.isin(list(case.classes), revision.trained)
    naming = {
        name: closed_set_metrics(outcomes, names, groups, asked, offered, confidences)
        for name, (asked, offered) in subsets(trained, len(names)).items()
    }
    examples = subset.embedded.parted()[1]
    geometry, places, curve = _of_examples(case, names, trained) if len(examples) else ({}, [], {})
    sizes = np.bincount(case.columns(examples.labels), minlength=len(names))
    classes = by_class(outcomes, names, sizes)
    weakest = [each.label for each in classes if each.right is not None and each.right < 1]
    return Evaluation(
        gallery=revision.path.name,
        revision=revision.number,
        method=describe_choice(
            revision.config,
            revision.fit,
            revision.preferences,
            revision.texts,
            revision.sizes,
        ).description,
        test_folder=str(folder) if folder else None,
        naming={name: part for name, part in naming.items() if part},
        rejection=open_set_metrics(outcomes),
        better_threshold=better_threshold(outcomes, revision.path) if test else None,
        reliability=reliability(outcomes, revision.fit.calibration.unknown_share),
        geometry=geometry,
        map=places,
        trained=None if trained is None else [names[c] for c in np.flatnonzero(trained)],
        classes=classes,
        learning_curve=curve,
        mistakes=_mistakes(case, test, outcomes),
        heat_maps=worst_cases(predictor, case, test, outcomes, weakest),
        notes=caveats(case, test, outcomes, trained),
        comparison=list(_contenders(case, outcomes, scorers, rivals, progress)),
        duplicates=test.duplicates if test else {},
        failed=test.failed if test else {},
    )


def _of_examples(
    case: Case, names: list[str], trained: np.ndarray | None
) -> tuple[dict[str, Geometry], list[ProjectedClass], dict[int, float]]:
    """The geometry, the map and the learning curve, which concern only classes with examples."""

    def by_column(known: Examples) -> Examples:
        return replace(known, labels=case.columns(known.labels))

    examples, shown = case.subset.embedded.parted()[1], len(case.subset.classes)
    space, splits = ClassGaussians(by_column(examples)), _splits(case, examples)
    distances = [
        (ClassGaussians(by_column(kept)) if case.queries is None else space).distances(
            by_column(asked)
        )
        for kept, asked in splits
    ]
    parts = {"all": np.ones(shown, bool)}
    if trained is not None:
        parts = {"trained": trained[:shown], "added": ~trained[:shown]}
    geometry = {
        name: measure_geometry(space, np.vstack([np.zeros((0, 4)), *distances]), members)
        for name, members in parts.items()
    }
    return (
        {name: part for name, part in geometry.items() if part},
        project_classes(space.centres, names[:shown]),
        learning_curve(splits, case.revision.fit.settings),
    )


def _rivals(
    compare: Sequence[PathLike], usual: Settings
) -> tuple[dict[str, Settings], list[Revision]]:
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
            galleries.append(Revision.open(user_path(rival)))
        else:
            raise SeenBeforeError(
                f"{rival} is neither a gallery nor a scorer; the scorers are {', '.join(SCORERS)}, "
                f"or {EVERY_SCORER} for all, each with an optional :confidence"
            )
    return scorers, galleries


def _contenders(
    case: Case, ours: Outcomes, scorers: dict[str, Settings], rivals: list[Case], progress: Progress
) -> Iterator[Contender]:
    """Each scorer gets the gallery's views, and a threshold from its examples alone."""
    revision = case.revision
    if scorers or rivals:
        yield contender(revision.path.name, ours)
    if scorers:
        case = _with_copies(case, max(map(copies_needed, scorers.values())), progress)
        frames = embed_empty_frames(revision.embedder)

        def worn(embedder: Embedder, keys: list[Key]) -> dict[Key, Embedding]:
            return dict(embed_copies(revision.images, embedder, keys))

        fitting = fitter(
            case.subset, revision.config, revision.embedder, frames, revision.images, worn
        )
        goal = revision.preferences.goal
        for name, settings in counted(scorers.items(), progress, "Comparing", len(scorers)):
            fit = fitting.fit(settings, Goal() if goal.kind == "threshold" else goal)
            yield contender(name, outcomes_of(case, fit.with_texts(revision.texts)), ours)
    for rival in rivals:
        yield contender(str(rival.revision.path), outcomes_of(rival, rival.revision.fit), ours)


def _with_copies(case: Case, copies: int, progress: Progress) -> Case:
    """Embed augmented copies of the examples, in memory, unless the gallery holds them."""
    revision, subset = case.revision, case.subset
    held, ids = subset.embedded.copies, [entry.id for entry in subset.entries]
    if copies <= (0 if held is None else held.shape[1]):
        return case
    made = embed_stored(revision.path, ids, revision.embedder, copies, progress)
    if len(made) < len(ids):
        raise Stale("examples were removed from {gallery} meanwhile; try again", revision.path)
    embedded = replace(subset.embedded, copies=Examples.of_queries(made.values()).copies)
    return case._replace(subset=replace(subset, embedded=embedded))


def _splits(case: Case, examples: Examples) -> list[tuple[Examples, Examples]]:
    """Pairs of examples, and known queries that are not among them."""
    if case.queries is not None:
        known = case.queries[np.isin(case.queries.labels, examples.labels)]
        return [(examples, known)] if len(known) else []
    folds = case.folds[case.subset.embedded.labels != NEGATIVE]
    enough = max(1, 5 * MOST_HELD_OUT // len(folds))  # each split copies the examples
    return [
        (examples[folds != f], examples[folds == f]) for f in np.unique(folds[folds >= 0])[:enough]
    ]


def _mistakes(case: Case, test: TestSet | None, outcomes: Outcomes) -> Mistakes:
    def small(item: Item) -> bytes | None:
        try:
            return thumbnail(item.decode())
        except ImageError:
            return None

    def example(row: int, column: int = 0) -> Picture:
        if row == NO_EXAMPLE:
            described = list(case.classes.values())[column]
            return Picture(described.description or "", described.name, None)
        shown = case.subset.example(row)
        file = case.revision.images([shown.id], strict=False).get(shown.id, b"")
        return Picture(shown.full_name, shown.label, small(Item(file)))

    if test is None:
        return worst_mistakes(outcomes, case.subset.embedded.labels.tolist(), example, example)

    def query(row: int) -> Picture:
        item = test.items[row]
        return Picture(str(item), item.label, small(item))

    return worst_mistakes(outcomes, [item.label for item in test.items], query, example)
