"""A pile of images as a gallery sees it: an answer for each, and points to cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from seenbefore.discovery.space import ClusteringSpace
from seenbefore.encoders.embedder import Embedded, Embedder
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.index.predictor import Predictor
from seenbefore.inputs.items import Item
from seenbefore.progress import Progress, counted
from seenbefore.results import Prediction

SAMPLED_CLASSES, RIVALS = 100, 2  # of a large gallery: to fit the space; for each image
AT_ONCE = 750  # vectors that are held at their full width


@dataclass(frozen=True)
class Pile:
    images: list[Item]
    answers: list[Prediction]  # for each; with no gallery, they say only what cannot be read
    embedder: Embedder
    places: np.ndarray  # (n,) of the images that are to be clustered
    points: np.ndarray  # (n, width)
    space: ClusteringSpace | None  # that they lie in, if there are any

    @classmethod
    def seen_by(
        cls,
        judge: Predictor | Embedder,
        images: list[Item],
        cache: EmbeddingCache | None,
        progress: Progress,
    ) -> "Pile":
        fit: Callable[[np.ndarray], ClusteringSpace] = ClusteringSpace.of_pile
        if isinstance(judge, Embedder):
            embedder, answer = judge, _unjudged
        else:
            revision, answer = judge.revision, partial(judge.answer, top=RIVALS)
            embedder = revision.embedder
            if first := [n for n in revision.classes if revision.sizes[n]][:SAMPLED_CLASSES]:
                sample = revision.covering(first, patches=False).embedded.parted()[1]
                fit = partial(ClusteringSpace.fit, sample)
        # The space is fitted to the first few, and folders are in order.
        order, answers = np.arange(len(images)), dict[int, Prediction]()
        order = np.random.default_rng(0).permutation(order) if len(order) > AT_ONCE else order
        embedded = embedder.run((images[place] for place in order), cache)

        def vectors() -> Iterator[np.ndarray]:
            looked = counted(embedded, progress, "Looking", len(images))
            for each, place in zip(looked, order.tolist(), strict=True):
                answers[place] = answer(each)
                if is_open(answers[place]):
                    yield each.embedding.vector

        stream, space, parts = vectors(), None, []
        while len(part := np.array(list(islice(stream, AT_ONCE)), np.float32)):
            space = space or fit(part)
            parts.append(space(part))
        places = np.array([place for place in answers if is_open(answers[place])], int)
        points = np.vstack(parts)[places.argsort()] if parts else part
        in_order = [answers[place] for place in range(len(images))]
        return cls(images, in_order, embedder, np.sort(places), points, space)


def is_open(answer: Prediction) -> bool:
    """One that suits a description has no examples to be clustered with, and keeps its answer."""
    return not answer.error and not (answer.label and answer.example is None)


def _unjudged(each: Embedded) -> Prediction:
    cause = str(each.error) if each.error else None
    return Prediction(each.item.path, box=each.item.box, error=cause)
