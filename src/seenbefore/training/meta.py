"""The meta-classifier and its encoder, trained one after the other or jointly."""

from collections.abc import Iterator

import numpy as np
import torch
from timm.optim.lookahead import Lookahead
from torch import Tensor, nn
from torch.nn import functional

from seenbefore.arrays import class_means, class_rows, unit
from seenbefore.scoring.scorers.base import META, Settings
from seenbefore.scoring.scorers.meta import NEAREST, nearest_examples
from seenbefore.train_options import Options
from seenbefore.training.loop import Objective
from seenbefore.training.losses import Softmax, Triplet
from seenbefore.training.metric_learning import LEAST_STEPS, MetricObjective
from seenbefore.training.run import TrainingRun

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


class EncoderObjective(MetricObjective):
    """Cross-entropy and the cosine triplet loss, with Lookahead on Adam."""

    def _criterion(self) -> nn.Module:
        return EncoderLosses(len(self.run.members), self.options["margin"])

    def optimiser(self) -> torch.optim.Optimizer:
        return Lookahead(super().optimiser())  # type: ignore[no-untyped-call]


class PairObjective(Objective):
    """On the finished encoder's vectors, so pairs are mined once."""

    batch = 32

    def __init__(self, run: TrainingRun, head: MetaClassifier) -> None:
        super().__init__()
        self.run, self.head = run, head
        vectors = run.vectors(run.rows)
        self._vectors, self._sets = run.tensor(vectors), mine_pairs(vectors, run.labels)
        self._validation_vectors = (
            run.vectors(run.validation_rows) if len(run.validation_rows) else None
        )
        self.steps = max(10 * LEAST_STEPS, len(self._sets) // self.batch)

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), PAIR_RATE, MOMENTUM)

    def losses(self, random: np.random.Generator) -> Iterator[Tensor]:
        run = self.run
        for batch in np.resize(random.permutation(len(self._sets)), (self.steps, self.batch)):
            sets = _shortened(self._sets[batch], random)
            same = run.labels[sets[:, 0]] == run.labels[sets[:, 1]]
            logits = self.head(self._vectors[run.tensor(sets)])
            yield functional.binary_cross_entropy_with_logits(logits, run.tensor(same).float())

    def validation_score(self) -> float | None:
        return self.run.validation_score(self.head.settings, self._validation_vectors)


class JointObjective(Objective):
    """Four equal losses. Each anchor comes with k classmates and k images of a near class; which
    classes are near is worked out anew in each epoch."""

    batch = 4  # anchors

    def __init__(self, run: TrainingRun, head: MetaClassifier, options: Options) -> None:
        super().__init__()
        self.run, self.options, self.net, self.head = run, options, run.net, head
        self.softmax = Softmax(len(run.members), WIDTH)
        self.steps = max(1, len(run.rows) // self.batch)

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), self.options["learning_rate"], MOMENTUM)

    def losses(self, random: np.random.Generator) -> Iterator[Tensor]:
        run, labels = self.run, self.run.labels
        rivals = nearest_classes(run.vectors(run.rows), labels)

        def company(anchor: int) -> np.ndarray:
            own = run.members[labels[anchor]]
            others = random.permutation(own[own != anchor] if len(own) > 1 else own)
            negatives = run.draw(random.choice(rivals[anchor]), NEAREST, random)
            return np.r_[anchor, np.resize(others, NEAREST), negatives]

        anchors = np.resize(random.permutation(len(labels)), (self.steps, self.batch))
        batches = [run.rows[np.concatenate(list(map(company, batch)))] for batch in anchors]
        sets = np.array([np.r_[0, 1 : 1 + NEAREST], np.r_[0, 1 + NEAREST : 1 + 2 * NEAREST]])
        for batch, pixels in zip(anchors, run.loader.augmented(batches, random), strict=True):
            embeddings = run.embed(pixels).reshape(self.batch, -1, WIDTH)
            anchor, positive, negative = embeddings[:, [0, 1, 1 + NEAREST]].unbind(1)
            same, other = self.head(embeddings[:, run.tensor(_shortened(sets, random))]).unbind(1)
            cosine = functional.cosine_similarity
            violations = (
                cosine(anchor, negative) - cosine(anchor, positive) + self.options["margin"]
            )
            yield (
                self.softmax(anchor, run.tensor(labels[batch]))
                + violations.relu().mean()
                - functional.logsigmoid(same).mean()
                - functional.logsigmoid(-other).mean()
            )

    def validation_score(self) -> float | None:
        return self.run.validation_score(self.head.settings)
