"""A network together with its images: what every recipe's objectives draw on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from seenbefore import priors
from seenbefore.arrays import class_rows, unit
from seenbefore.scoring.examples import Examples, places
from seenbefore.scoring.scorers.base import Settings
from seenbefore.training.batches import BatchLoader
from seenbefore.training.dataset import Dataset, Split
from seenbefore.training.loop import Trainer
from seenbefore.training.networks import Net
from seenbefore.training.validation import HeldOutScores

# Each epoch is judged on a sample: so many classes of each kind, and examples of each kind.
VALIDATION_CLASSES, VALIDATION_EXAMPLES = 40, 5


@dataclass(frozen=True)
class TrainingRun:
    net: Net
    data: Dataset
    split: Split
    loader: BatchLoader
    trainer: Trainer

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
        with self.trainer.quickly():
            return self.net(pixels).float()

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.trainer.device)

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """Of those rows of the data, unaltered."""
        training = self.net.training
        self.net.eval()
        with torch.no_grad():
            parts = [self.embed(pixels).cpu().numpy() for pixels in self.loader.plain(rows)]
        self.net.train(training)
        return np.concatenate(parts)

    @cached_property
    def validation_rows(self) -> np.ndarray:
        split = self.split
        testable = np.unique(split.labels[split.asked])
        others = np.random.default_rng(0).permutation(np.setdiff1d(testable, split.held_out))
        classes = np.r_[split.held_out[:VALIDATION_CLASSES], others[:VALIDATION_CLASSES]]
        chosen = [
            rows[places(split.labels[rows]) < VALIDATION_EXAMPLES]
            for kind in (split.asked, ~split.asked)
            for rows in [np.flatnonzero(kind & np.isin(split.labels, classes))]
        ]
        return np.sort(np.concatenate(chosen))

    def validation_score(
        self, settings: Settings, vectors: np.ndarray | None = None
    ) -> float | None:
        """A soft OSCR, which still rises once no query is wrong. `vectors` are those rows'."""
        if not len(self.split.held_out):
            return None
        split = self.split[self.validation_rows]
        raw = self.vectors(self.validation_rows) if vectors is None else vectors
        examples = Examples(split.labels, unit(raw), lengths=np.linalg.norm(raw, axis=1))
        return HeldOutScores.of(examples, split, settings).oscr(priors.OSCR_SOFTNESS)
