"""Find new classes in a pile of images."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_rows, evenly, unit
from seenbefore.discovery.clustering import NONE, cluster, cluster_alone
from seenbefore.discovery.cold_start import config_for
from seenbefore.discovery.linkage import neighbours, rows_by_cluster, tally
from seenbefore.discovery.novelty import Verdicts
from seenbefore.discovery.pile import Pile, is_open
from seenbefore.discovery.result import Discovery
from seenbefore.discovery.twins import LESSON_SIZE, TwinFinder
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.index.predictor import Predictor
from seenbefore.index.reader import Revision
from seenbefore.inputs.items import Item
from seenbefore.progress import Progress, counted
from seenbefore.results import Placement, Prediction, Proposal
from seenbefore.store.catalogue import Class


@dataclass(frozen=True)
class _Clustered:
    """Arrays have a row for each of the pile's points."""

    clusters: np.ndarray  # a place in `classes`, a higher number for a new class, or NONE
    margins: np.ndarray  # see `Verdicts`
    to_negatives: np.ndarray  # the highest cosine to one
    classes: list[Class] = field(default_factory=list)
    examples: Callable[[int], list[Item]] = lambda place: []  # a few of that class's


def discover(
    judge: Predictor | EncoderSet,
    images: list[Item],
    cache: EmbeddingCache | None,
    progress: Progress,
) -> Discovery:
    """`judge` is the gallery, or if that has no class, the encoders to choose from."""
    revision, notes = None, []
    if isinstance(judge, Predictor):
        revision, pile = judge.revision, Pile.seen_by(judge, images, cache, progress)
    elif config := config_for(images, judge, progress):
        pile = Pile.seen_by(Embedder(judge, config.features), images, cache, progress)
        notes = [f"It did without a stronger encoder: {cause}" for cause in config.lacked]
    else:
        failed = [Placement(each.path, box=each.box, error=str(each.reduced())) for each in images]
        return Discovery(failed, [], images=images)
    rows = [
        Placement(a.path, label=None if is_open(a) else a.label, box=a.box, error=a.error)
        for a in pile.answers
    ]
    if not len(pile.places):
        return Discovery(rows, [], images=images)

    progress("Clustering", 0, None)
    if revision and not revision.only_described:
        found = _with_examples(pile, revision)
    else:
        nothing = np.zeros(len(pile.places))
        found = _Clustered(cluster_alone(pile.points), nothing - 1, nothing)
    if pile.embedder.features.patch_view:
        found = replace(found, clusters=_without_twins(pile, found, progress))

    typicality, proposals = _typicality(pile.points, found.clusters), list[Proposal]()
    members = _members(found.clusters, typicality)
    for number, own in sorted(members.items(), key=lambda item: -len(item[1])):
        places = pile.places[own].tolist()
        if number < len(found.classes):
            known = found.classes[number]
            for place, margin in zip(places, found.margins[own], strict=True):
                if margin > priors.JOINING_MARGIN and pile.answers[place].nearest == known.name:
                    row = rows[place]
                    rows[place] = replace(row, label=known.name, provisional=known.provisional)
            continue
        # A person has said that such images are of no class.
        refused = priors.LIKE_NEGATIVES * np.median(typicality[own]) ** 2
        like_negatives = bool(np.median(found.to_negatives[own]) > refused)
        proposals.append(_proposal(len(proposals) + 1, places, pile.answers, like_negatives))
        for rank, place in enumerate(places, start=1):
            rows[place] = replace(rows[place], cluster=len(proposals), rank=rank)
    return Discovery(rows, proposals, images=images, notes=notes)


def _with_examples(pile: Pile, revision: Revision) -> _Clustered:
    assert pile.space
    answers = [pile.answers[place] for place in pile.places]
    near = {name for a in answers for name in (a.nearest, *(each.label for each in a.runners_up))}
    wanted = [number for number, row in revision.classes.items() if row.name in near]
    subset = revision.covering(wanted, patches=False)
    negatives, known = subset.embedded.parted()
    numbers, labels = np.unique(known.labels, return_inverse=True)
    classes = [revision.classes[number] for number in numbers]
    calibration, by_name = revision.fit.calibration, {c.name: n for n, c in enumerate(classes)}
    verdicts = Verdicts(
        (np.array([a.score for a in answers]) - calibration.threshold) / calibration.spread,
        np.array([by_name.get(a.nearest or "", len(classes)) for a in answers]),
    )
    trusted = np.array([not row.provisional for row in classes])
    clusters = cluster(pile.space.as_if_new(known), labels, trusted, pile.points, verdicts)
    to_negatives = np.zeros(len(answers))
    if len(negatives):
        to_negatives = neighbours(pile.points, pile.space(negatives.vectors), 1)[1][:, 0]
    entries, rows = subset.entries[len(negatives) :], class_rows(labels)

    def examples(place: int) -> list[Item]:
        ids = [entries[row].id for row in evenly(rows[place].tolist(), LESSON_SIZE)]
        return list(map(Item, revision.images(ids).values()))

    return _Clustered(clusters, verdicts.margins, to_negatives, classes, examples)


def _without_twins(pile: Pile, found: _Clustered, progress: Progress) -> np.ndarray:
    """A confirmed class keeps the images that it accepts, since it has checked them itself. Worn
    images stay too: they differ from everything."""
    known, clusters = found.classes, found.clusters.copy()
    members = _members(clusters, _typicality(pile.points, clusters))
    clean = np.array([not pile.answers[place].worn for place in pile.places])

    def images(own: np.ndarray) -> list[Item]:
        return [pile.images[place] for place in pile.places[own]]

    def doubtful() -> Iterator[tuple[int, np.ndarray]]:
        for number, own in members.items():
            confirmed = number < len(known) and not known[number].provisional
            own = own[clean[own] & ((found.margins[own] < 0) | (not confirmed))]
            if len(own) > (confirmed or number >= len(known)):
                yield number, own

    trusted = ((n, found.examples(n)) for n, row in enumerate(known) if not row.provisional)
    new = ((n, images(own)) for n, own in members.items() if n >= len(known))
    if not (asked := list(doubtful())):
        return clusters
    if not (finder := TwinFinder.of(pile.embedder, chain(trusted, new))):
        return clusters
    free = max(len(known), clusters.max() + 1)
    for number, own in counted(asked, progress, "Comparing look-alikes", len(asked)):
        examples = found.examples(number) if number < len(known) else []
        parts = np.array(list(finder.parts(number, examples, images(own))))
        clusters[own] = np.select([parts == 0, parts > 0], [number, free + parts], NONE)
        free += len(own) + 1
    alone = np.bincount(clusters - NONE)[clusters - NONE] < 2
    return np.where(alone & (clusters >= len(known)), NONE, clusters)


def _typicality(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The cosine of each to its cluster's mean."""
    found = tally(points, clusters)
    return np.einsum("nd,nd->n", points, unit(found.means)[found.numbers])


def _members(clusters: np.ndarray, typicality: np.ndarray) -> dict[int, np.ndarray]:
    """The rows of each cluster, the most typical first."""
    return {
        number: rows[np.argsort(-typicality[rows], kind="stable")]
        for number, rows in rows_by_cluster(clusters).items()
        if number != NONE
    }


def _proposal(
    number: int, members: list[int], answers: list[Prediction], like_negatives: bool
) -> Proposal:
    own = [answers[place] for place in members]
    groups: dict[str | None, float] = {None: len(own) * priors.GROUP_CONFIDENCE}
    for each in own:
        if each.group:
            groups[each.group] = groups.get(each.group, 0) + (each.group_confidence or 0)
    taken = sum(bool(each.label) and not each.provisional for each in own)
    return Proposal(
        number,
        members,
        [each.path for each in own],
        nearest=Counter(each.nearest for each in own).most_common(1)[0][0],
        group=max(groups, key=groups.__getitem__),
        sure=2 * taken <= len(own) and not like_negatives,
    )
