"""Objectives that shape an embedding by its classes: the thesis's, and the adaptation of DINOv2."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from seenbefore.arrays import class_means, unit
from seenbefore.errors import SeenBeforeError
from seenbefore.images.duplicates import fingerprint_vectors
from seenbefore.scoring.examples import places
from seenbefore.scoring.scorers.base import Settings
from seenbefore.train_options import Options
from seenbefore.training.loop import Objective
from seenbefore.training.losses import Softmax, SupervisedAutoencoder, class_loss
from seenbefore.training.networks import ThesisNet
from seenbefore.training.run import TrainingRun

TRIPLET_EXAMPLES = 4  # of a class in a batch
GROUP_WEIGHT = 0.5
LEAST_STEPS = 10  # in an epoch


class MetricObjective(Objective):
    batch = 32

    def __init__(self, run: TrainingRun, options: Options) -> None:
        super().__init__()
        self.run, self.options, self.net = run, options, run.net
        self.steps = max(LEAST_STEPS, len(run.rows) // self.batch)
        self.width = run.vectors(run.rows[:1]).shape[1]
        self.criterion = self._criterion()
        self.origin = nn.Buffer(torch.zeros(self.width))
        self.group_head = None
        if options.group_head:
            groups = [run.data.groups[label] for label in run.data.labels[run.rows]]
            names = {name: n for n, name in enumerate(sorted(set(filter(None, groups))))}
            if len(names) < 2:
                raise SeenBeforeError("a head for the group needs classes of two or more groups")
            self._groups = np.array([names[group] if group else -1 for group in groups])
            self.group_head = Softmax(len(names), self.width)

    def _criterion(self) -> nn.Module:
        options, classes = self.options, len(self.run.members)
        return class_loss(options["loss"], classes, self.width, options["margin"], options["scale"])

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.options["learning_rate"], fused=True)

    def losses(self, random: np.random.Generator) -> Iterator[Tensor]:
        run = self.run
        each = TRIPLET_EXAMPLES if self.options["loss"] == "triplet" else 1
        batches = run.batches(self.steps, self.batch, each, random)
        loader = run.loader.augmented(list(run.rows[batches]), random)
        for batch, pixels in zip(batches, loader, strict=True):
            embeddings = run.embed(pixels) - self.origin
            loss = self._loss(embeddings, run.labels[batch])
            if self.group_head:
                groups = run.tensor(self._groups[batch])
                loss = loss + GROUP_WEIGHT * self.group_head(embeddings, groups)
            yield loss

    def _loss(self, embeddings: Tensor, labels: np.ndarray) -> Tensor:
        return self.criterion(embeddings, self.run.tensor(labels))

    def validation_score(self) -> float | None:
        return self.run.validation_score(Settings())


class AutoencoderObjective(MetricObjective):
    """A class's reference is its medoid: the one whose fingerprint is most like the others'."""

    net: ThesisNet

    def __init__(self, run: TrainingRun, options: Options) -> None:
        super().__init__(run, options)
        fingerprints = fingerprint_vectors([run.data.fingerprints[row] for row in run.rows])
        medoids = [
            own[(fingerprints[own] @ fingerprints[own].sum(0)).argmax()] for own in run.members
        ]
        self._references = torch.cat(list(run.loader.plain(run.rows[medoids])))

    def _criterion(self) -> nn.Module:
        return SupervisedAutoencoder(self.width, 3 if self.options.colour else 1)

    def _loss(self, embeddings: Tensor, labels: np.ndarray) -> Tensor:
        references = self._references[self.run.tensor(labels)]
        return self.criterion(embeddings, self.run.embed(references), self.net.inputs(references))


class AdaptObjective(MetricObjective):
    """Class weights start at the frozen network's class means, so that the first steps do not
    undo what it knows, and then move much faster than it does."""

    batch = 16
    MOST_STEPS = 100  # in an epoch, which is otherwise two passes
    IMPRINTED = 800  # images, unless there are more classes
    HEAD_RATE = 0.2  # over the root of the width

    def __init__(self, run: TrainingRun, options: Options) -> None:
        super().__init__(run, options)
        self.steps = min(self.MOST_STEPS, max(LEAST_STEPS, 2 * len(run.rows) // self.batch))
        each = max(1, min(5, self.IMPRINTED // len(run.members)))
        sample = places(run.labels) < each
        vectors = run.vectors(run.rows[sample])
        self.origin.copy_(torch.from_numpy(vectors.mean(axis=0)))
        if hasattr(self.criterion, "W"):
            centres = unit(class_means(unit(vectors - vectors.mean(axis=0)), run.labels[sample]))
            self.criterion.W = nn.Parameter(torch.from_numpy(centres.T.copy()))

    def optimiser(self) -> torch.optim.Optimizer:
        own = [value for value in self.net.parameters() if value.requires_grad]
        heads = [value for name, value in self.named_parameters() if not name.startswith("net.")]
        groups = [{"params": own}, {"params": heads, "lr": self.HEAD_RATE / self.width**0.5}]
        return torch.optim.Adam(groups, self.options["learning_rate"], fused=True)
