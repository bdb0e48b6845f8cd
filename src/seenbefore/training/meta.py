"""The meta-classifier and its encoder, trained one after the other or jointly."""

from collections.abc import Iterator

import numpy as np
import torch
from timm.optim.lookahead import Lookahead
from torch import Tensor, nn
from torch.nn import functional

from seenbefore.arrays import class_means, class_rows, unit
from seenbefore.scoring.meta import META, NEAREST, nearest_examples
from seenbefore.scoring.protocol import Settings
from seenbefore.training.course import Course
from seenbefore.training.loop import Lesson
from seenbefore.training.losses import Softmax, Triplet
from seenbefore.training.metric import LEAST_STEPS, MetricLesson
from seenbefore.training.options import Options

WIDTH, HIDDEN = 1280, 256
LAYERS, HEADS = 2, 4  # the paper states neither
NEGATIVE_CLASSES = 5
PAIR_RATE, MOMENTUM = 1e-4, 0.9
SHORT_SETS = 0.2  # the share of sets with fewer than k examples, as a small class gives


class MetaClassifier(nn.Module):
    """From (..., a query and k examples, width) to the logit that they are of one class."""

    def __init__(self) -> None:
        super().__init__()
        self.shared = nn.Linear(2 * WIDTH, HIDDEN)
        self.transformer = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(HIDDEN, HEADS, 2 * HIDDEN, batch_first=True)
                for _ in range(LAYERS)
            )
        )
        self.logit = nn.Linear(HIDDEN, 1)

    def forward(self, sets: Tensor) -> Tensor:
        flat = sets.flatten(0, -3)
        query, examples = flat[:, :1], flat[:, 1:]
        pairs = torch.cat([(query - examples).abs(), query + examples], dim=2)
        merged = self.transformer(self.shared(pairs).relu()).mean(dim=1)
        return self.logit(merged).reshape(sets.shape[:-2])

    @property
    def settings(self) -> Settings:
        """To score with it as a gallery would."""

        def head(sets: np.ndarray) -> np.ndarray:
            with torch.no_grad():
                return self(self.logit.weight.new_tensor(sets)).cpu().numpy()

        return Settings(META, head=head)


def nearest_classes(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(images, n): for each, the other classes whose means are nearest."""
    means = unit(class_means(vectors, labels))
    cosines = unit(vectors) @ means.T
    cosines[np.arange(len(labels)), labels] = -np.inf
    return np.argsort(-cosines, axis=1)[:, : min(NEGATIVE_CLASSES, len(means) - 1)]


def mine_pairs(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(sets, 1 + k) rows: each image with its nearest classmates, never itself, and with its
    nearest examples of each of the nearest other classes."""
    directions, sets = unit(vectors), []
    members = class_rows(labels)
    for row, rivals in enumerate(nearest_classes(vectors, labels)):
        for label in (labels[row], *rivals):
            if len(rows := members[label][members[label] != row]):
                nearest = nearest_examples(directions[rows] @ directions[row], np.arange(len(rows)))
                sets.append([row, *rows[nearest]])
    return np.array(sets)


def _shortened(sets: np.ndarray, random: np.random.Generator) -> np.ndarray:
    short = random.random(len(sets)) < SHORT_SETS
    kept = np.where(short, random.integers(1, NEAREST, len(sets)), NEAREST)
    columns = np.c_[np.zeros(len(sets), int), 1 + np.arange(NEAREST) % kept[:, None]]
    return np.take_along_axis(sets, columns, axis=1)


class EncoderLosses(nn.Module):
    def __init__(self, classes: int, margin: float) -> None:
        super().__init__()
        self.softmax, self.triplet = Softmax(classes, WIDTH), Triplet(margin, "all")

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        return self.softmax(embeddings, labels) + self.triplet(embeddings, labels)


class EncoderLesson(MetricLesson):
    """Cross-entropy and the cosine triplet loss, with Lookahead on Adam."""

    def _criterion(self) -> nn.Module:
        return EncoderLosses(len(self.course.members), self.options["margin"])

    def optimiser(self) -> torch.optim.Optimizer:
        return Lookahead(super().optimiser())  # type: ignore[no-untyped-call]


class PairLesson(Lesson):
    """On the finished encoder's vectors, so pairs are mined once."""

    batch = 32

    def __init__(self, course: Course, head: MetaClassifier) -> None:
        super().__init__()
        self.course, self.head = course, head
        vectors = course.vectors(course.rows)
        self._vectors, self._sets = course.tensor(vectors), mine_pairs(vectors, course.labels)
        self._judged = course.vectors(course.judged) if len(course.judged) else None
        self.steps = max(10 * LEAST_STEPS, len(self._sets) // self.batch)

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), PAIR_RATE, MOMENTUM)

    def losses(self, random: np.random.Generator) -> Iterator[Tensor]:
        course = self.course
        for batch in np.resize(random.permutation(len(self._sets)), (self.steps, self.batch)):
            sets = _shortened(self._sets[batch], random)
            same = course.labels[sets[:, 0]] == course.labels[sets[:, 1]]
            logits = self.head(self._vectors[course.tensor(sets)])
            yield functional.binary_cross_entropy_with_logits(logits, course.tensor(same).float())

    def merit(self) -> float | None:
        return self.course.merit(self.head.settings, self._judged)


class JointLesson(Lesson):
    """Four equal losses. Each anchor comes with k classmates and k images of a near class; which
    classes are near is worked out anew in each epoch."""

    batch = 4  # anchors

    def __init__(self, course: Course, head: MetaClassifier, options: Options) -> None:
        super().__init__()
        self.course, self.options, self.net, self.head = course, options, course.net, head
        self.softmax = Softmax(len(course.members), WIDTH)
        self.steps = max(1, len(course.rows) // self.batch)

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), self.options["learning_rate"], MOMENTUM)

    def losses(self, random: np.random.Generator) -> Iterator[Tensor]:
        course, labels = self.course, self.course.labels
        rivals = nearest_classes(course.vectors(course.rows), labels)

        def company(anchor: int) -> np.ndarray:
            own = course.members[labels[anchor]]
            others = random.permutation(own[own != anchor] if len(own) > 1 else own)
            negatives = course.draw(random.choice(rivals[anchor]), NEAREST, random)
            return np.r_[anchor, np.resize(others, NEAREST), negatives]

        anchors = np.resize(random.permutation(len(labels)), (self.steps, self.batch))
        batches = [course.rows[np.concatenate(list(map(company, batch)))] for batch in anchors]
        sets = np.array([np.r_[0, 1 : 1 + NEAREST], np.r_[0, 1 + NEAREST : 1 + 2 * NEAREST]])
        for batch, pixels in zip(anchors, course.pictures.augmented(batches, random), strict=True):
            embeddings = course.embed(pixels).reshape(self.batch, -1, WIDTH)
            anchor, positive, negative = embeddings[:, [0, 1, 1 + NEAREST]].unbind(1)
            same, other = self.head(embeddings[:, course.tensor(_shortened(sets, random))]).unbind(
                1
            )
            cosine = functional.cosine_similarity
            violations = (
                cosine(anchor, negative) - cosine(anchor, positive) + self.options["margin"]
            )
            yield (
                self.softmax(anchor, course.tensor(labels[batch]))
                + violations.relu().mean()
                - functional.logsigmoid(same).mean()
                - functional.logsigmoid(-other).mean()
            )

    def merit(self) -> float | None:
        return self.course.merit(self.head.settings)
