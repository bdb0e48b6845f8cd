"""Lessons that shape an embedding by its classes: the thesis's, and the adaptation of DINOv2."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from seenbefore.arrays import class_means, unit
from seenbefore.errors import SeenBeforeError
from seenbefore.images.likeness import sketch_vectors
from seenbefore.scoring.examples import places
from seenbefore.scoring.protocol import Settings
from seenbefore.training.course import Course
from seenbefore.training.loop import Lesson
from seenbefore.training.losses import Softmax, SupervisedAutoencoder, class_loss
from seenbefore.training.networks import ThesisNet
from seenbefore.training.options import Options

TRIPLET_EXAMPLES = 4  # of a class in a batch
GROUP_WEIGHT = 0.5
LEAST_STEPS = 10  # in an epoch


class MetricLesson(Lesson):
    batch = 32

    def __init__(self, course: Course, options: Options) -> None:
        super().__init__()
        self.course, self.options, self.net = course, options, course.net
        self.steps = max(LEAST_STEPS, len(course.rows) // self.batch)
        self.width = course.vectors(course.rows[:1]).shape[1]
        self.criterion = self._criterion()
        self.origin = nn.Buffer(torch.zeros(self.width))
        self.group_head = None
        if options.group_head:
            groups = [course.data.groups[label] for label in course.data.labels[course.rows]]
            names = {name: n for n, name in enumerate(sorted(set(filter(None, groups))))}
            if len(names) < 2:
                raise SeenBeforeError("a head for the group needs classes of two or more groups")
            self._groups = np.array([names[group] if group else -1 for group in groups])
            self.group_head = Softmax(len(names), self.width)

    def _criterion(self) -> nn.Module:
        options, classes = self.options, len(self.course.members)
        return class_loss(options["loss"], classes, self.width, options["margin"], options["scale"])

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.options["learning_rate"], fused=True)

    def losses(self, random: np.random.Generator) -> Iterator[Tensor]:
        course = self.course
        each = TRIPLET_EXAMPLES if self.options["loss"] == "triplet" else 1
        batches = course.batches(self.steps, self.batch, each, random)
        pictures = course.pictures.augmented(list(course.rows[batches]), random)
        for batch, pixels in zip(batches, pictures, strict=True):
            embeddings = course.embed(pixels) - self.origin
            loss = self._loss(embeddings, course.labels[batch])
            if self.group_head:
                groups = course.tensor(self._groups[batch])
                loss = loss + GROUP_WEIGHT * self.group_head(embeddings, groups)
            yield loss

    def _loss(self, embeddings: Tensor, labels: np.ndarray) -> Tensor:
        return self.criterion(embeddings, self.course.tensor(labels))

    def merit(self) -> float | None:
        return self.course.merit(Settings())


class AutoencoderLesson(MetricLesson):
    """A class's reference is its medoid: the image whose sketch is most like its classmates'."""

    net: ThesisNet

    def __init__(self, course: Course, options: Options) -> None:
        super().__init__(course, options)
        sketches = sketch_vectors([course.data.sketches[row] for row in course.rows])
        medoids = [own[(sketches[own] @ sketches[own].sum(0)).argmax()] for own in course.members]
        self._references = torch.cat(list(course.pictures.plain(course.rows[medoids])))

    def _criterion(self) -> nn.Module:
        return SupervisedAutoencoder(self.width, 3 if self.options.colour else 1)

    def _loss(self, embeddings: Tensor, labels: np.ndarray) -> Tensor:
        references = self._references[self.course.tensor(labels)]
        return self.criterion(
            embeddings, self.course.embed(references), self.net.inputs(references)
        )


class AdaptLesson(MetricLesson):
    """Class weights start at the frozen network's class means, so that the first steps do not
    undo what it knows, and then move much faster than it does."""

    batch = 16
    MOST_STEPS = 100  # in an epoch, which is otherwise two passes
    IMPRINTED = 800  # images, unless there are more classes
    HEAD_RATE = 0.2  # over the root of the width

    def __init__(self, course: Course, options: Options) -> None:
        super().__init__(course, options)
        self.steps = min(self.MOST_STEPS, max(LEAST_STEPS, 2 * len(course.rows) // self.batch))
        each = max(1, min(5, self.IMPRINTED // len(course.members)))
        sample = places(course.labels) < each
        vectors = course.vectors(course.rows[sample])
        self.origin.copy_(torch.from_numpy(vectors.mean(axis=0)))
        if hasattr(self.criterion, "W"):
            centres = unit(class_means(unit(vectors - vectors.mean(axis=0)), course.labels[sample]))
            self.criterion.W = nn.Parameter(torch.from_numpy(centres.T.copy()))

    def optimiser(self) -> torch.optim.Optimizer:
        own = [value for value in self.net.parameters() if value.requires_grad]
        heads = [value for name, value in self.named_parameters() if not name.startswith("net.")]
        groups = [{"params": own}, {"params": heads, "lr": self.HEAD_RATE / self.width**0.5}]
        return torch.optim.Adam(groups, self.options["learning_rate"], fused=True)
