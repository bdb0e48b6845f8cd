"""Find new classes in a pile of images."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from seenbefore import priors
from seenbefore.discovery import clustering
from seenbefore.discovery.linkage import neighbours
from seenbefore.discovery.result import Discovery
from seenbefore.discovery.space import ClusteringSpace
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.errors import SeenBeforeError
from seenbefore.index.predictor import Predictor
from seenbefore.inputs.items import Item
from seenbefore.progress import Progress, counted
from seenbefore.results import Placement, Prediction, Proposal

MOST_IMAGES = 200_000  # time grows with the square
SAMPLED_CLASSES, RIVALS = 100, 2  # of a large gallery: to fit the space; for each image
NO_EXAMPLES = "Nothing can be proposed until some examples show how alike a class's images are."
AT_ONCE = 750  # vectors that are held at their full width


def discover(
    predictor: Predictor, images: list[Item], cache: EmbeddingCache | None, progress: Progress
) -> Discovery:
    if len(images) > MOST_IMAGES:
        raise SeenBeforeError(f"a pile has at most {MOST_IMAGES:,} images; give it in parts")
    revision = predictor.revision
    answers, space, pile = _look(predictor, images, cache, progress)
    rows = [
        Placement(a.path, label=None if _is_open(a) else a.label, box=a.box, error=a.error)
        for a in answers
    ]
    if space is None:
        return Discovery(rows, [], images=images, notes=[NO_EXAMPLES] * revision.only_described)

    progress("Clustering", 0, None)
    near = {name for a in answers for name in (a.nearest, *(each.label for each in a.runners_up))}
    wanted = [number for number, row in revision.classes.items() if row.name in near]
    negatives, known = revision.covering(wanted, patches=False).embedded.parted()
    classes = [revision.classes[number] for number in np.unique(known.labels)]
    readable = np.flatnonzero(list(map(_is_open, answers)))
    scores = np.array([answers[place].score for place in readable])
    calibration = revision.fit.calibration
    margins = (scores - calibration.threshold) / calibration.spread
    clusters = clustering.cluster(
        space.as_if_new(known),
        np.unique(known.labels, return_inverse=True)[1],
        np.array([not row.provisional for row in classes]),
        pile,
        margins,
    )
    members: dict[int, list[int]] = {}
    for index in np.argsort(-clusters.typicality, kind="stable"):
        cluster, place = int(clusters.of_image[index]), int(readable[index])
        if cluster >= len(classes):
            number = cluster - len(classes) + 1
            members.setdefault(number, []).append(place)
            rows[place] = replace(rows[place], cluster=number, rank=len(members[number]))
        elif (
            cluster != clustering.NONE
            and margins[index] > priors.JOINING_MARGIN
            and classes[cluster].name == answers[place].nearest
        ):
            name, provisional = classes[cluster].name, classes[cluster].provisional
            rows[place] = replace(rows[place], label=name, provisional=provisional)
    to_negatives = np.zeros(len(pile))
    if len(negatives):
        to_negatives = neighbours(pile, space(negatives.vectors), 1)[1][:, 0]

    def like_negatives(places: list[int]) -> bool:
        """A person has said that such images are of no class."""
        own = np.searchsorted(readable, places)
        between_members = np.median(clusters.typicality[own]) ** 2
        return bool(np.median(to_negatives[own]) > priors.LIKE_NEGATIVES * between_members)

    proposals = [
        _proposal(number, places, answers, like_negatives(places))
        for number, places in sorted(members.items())
    ]
    return Discovery(rows, proposals, images=images)


def _is_open(answer: Prediction) -> bool:
    """One that suits a description has no examples to be clustered with, and keeps its answer."""
    return not answer.error and not (answer.label and answer.example is None)


def _look(
    predictor: Predictor, images: list[Item], cache: EmbeddingCache | None, progress: Progress
) -> tuple[list[Prediction], ClusteringSpace | None, np.ndarray]:
    """Each image's answer; and, unless none is open, a space with the open ones in it."""
    revision = predictor.revision
    first = [number for number in revision.classes if revision.sizes[number]][:SAMPLED_CLASSES]
    sample = revision.covering(first, patches=False).embedded.parted()[1]
    answers: list[Prediction] = []

    def vectors() -> Iterator[np.ndarray]:
        for each in counted(revision.embedder.run(images, cache), progress, "Looking", len(images)):
            answers.append(predictor.answer(each, top=RIVALS))
            if _is_open(answers[-1]) and not revision.only_described:
                yield each.embedding.vector

    stream, space, parts = vectors(), None, []
    while len(part := np.array(list(itertools.islice(stream, AT_ONCE)), np.float32)):
        space = space or ClusteringSpace.fit(sample, part)
        parts.append(space(part))
    return answers, space, np.vstack(parts) if parts else part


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
        nearest=Counter(each.nearest or "" for each in own).most_common(1)[0][0],
        group=max(groups, key=groups.__getitem__),
        sure=2 * taken <= len(own) and not like_negatives,
    )
