"""A network together with its images: what every recipe's lessons draw on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from seenbefore.arrays import class_rows, unit
from seenbefore.scoring.examples import Examples, places
from seenbefore.scoring.protocol import Settings
from seenbefore.scoring.validation import SOFTNESS
from seenbefore.training.data import Split, TrainingSet
from seenbefore.training.judging import Trial
from seenbefore.training.loop import Run
from seenbefore.training.networks import Net
from seenbefore.training.pictures import Pictures

# Each epoch is judged on a sample: so many classes of each kind, and examples of each kind.
JUDGED_CLASSES, JUDGED_EXAMPLES = 40, 5


@dataclass(frozen=True)
class Course:
    net: Net
    data: TrainingSet
    split: Split
    pictures: Pictures
    run: Run

    @cached_property
    def rows(self) -> np.ndarray:
        """Those to train on. Methods take places in this array."""
        return self.split.trained

    @cached_property
    def labels(self) -> np.ndarray:
        """Of `rows`, numbered from 0."""
        return np.unique(self.data.labels[self.rows], return_inverse=True)[1]

    @cached_property
    def members(self) -> list[np.ndarray]:
        """Each class's places in `rows`."""
        return class_rows(self.labels)

    def draw(self, label: int, count: int, random: np.random.Generator) -> np.ndarray:
        """Examples repeat only if the class has too few."""
        return np.resize(random.permutation(self.members[label]), count)

    def batches(self, steps: int, size: int, each: int, random: np.random.Generator) -> np.ndarray:
        """(steps, size): classes take turns, `each` examples at a time."""
        classes, turns = len(self.members), steps * size // each
        order = np.concatenate([random.permutation(classes) for _ in range(-(-turns // classes))])
        return np.reshape(
            [self.draw(label, each, random) for label in order[:turns]], (steps, size)
        )

    def embed(self, pixels: Tensor) -> Tensor:
        with self.run.quickly():
            return self.net(pixels).float()

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.run.device)

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """Of those rows of the data, unaltered."""
        training = self.net.training
        self.net.eval()
        with torch.no_grad():
            parts = [self.embed(pixels).cpu().numpy() for pixels in self.pictures.plain(rows)]
        self.net.train(training)
        return np.concatenate(parts)

    @cached_property
    def judged(self) -> np.ndarray:
        split = self.split
        testable = np.unique(split.labels[split.asked])
        others = np.random.default_rng(0).permutation(np.setdiff1d(testable, split.held_out))
        classes = np.r_[split.held_out[:JUDGED_CLASSES], others[:JUDGED_CLASSES]]
        chosen = [
            rows[places(split.labels[rows]) < JUDGED_EXAMPLES]
            for kind in (split.asked, ~split.asked)
            for rows in [np.flatnonzero(kind & np.isin(split.labels, classes))]
        ]
        return np.sort(np.concatenate(chosen))

    def merit(self, settings: Settings, vectors: np.ndarray | None = None) -> float | None:
        """A soft OSCR, which still rises once no query is wrong. `vectors` are of `judged`."""
        if not len(self.split.held_out):
            return None
        split = self.split[self.judged]
        raw = self.vectors(self.judged) if vectors is None else vectors
        examples = Examples(split.labels, unit(raw), lengths=np.linalg.norm(raw, axis=1))
        return Trial.of(examples, split, settings).oscr(SOFTNESS)
