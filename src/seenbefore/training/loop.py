"""The one training loop: a schedule, early stopping, and a checkpoint after each epoch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seenbefore.atomic import written_whole
from seenbefore.cores import core_limit
from seenbefore.encoders.runtime.cpu import machine
from seenbefore.errors import SeenBeforeError
from seenbefore.progress import Progress

WARM_UP = 0.08  # of all steps
LEAST_PATIENCE = 3  # epochs


class Objective(nn.Module):
    """What a recipe gives the loop. It holds everything that learns."""

    steps: int  # in an epoch

    def optimiser(self) -> torch.optim.Optimizer:
        raise NotImplementedError

    def losses(self, random: np.random.Generator) -> Iterator[Tensor]:
        """An epoch: the loss of each step in turn."""
        raise NotImplementedError

    def validation_score(self) -> float | None:
        """On held-out data, if there is any; higher is better."""
        raise NotImplementedError


@dataclass(frozen=True)
class Outcome:
    epochs: int
    validation_score: float | None


def device_named(name: str) -> torch.device:
    """It also holds torch to the cores that the process may use."""
    if most := core_limit():
        torch.set_num_threads(most)
    if name == "cuda" and not torch.cuda.is_available():
        raise SeenBeforeError("CUDA was asked for, but torch finds no GPU; use the device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@dataclass(frozen=True)
class Trainer:
    device: torch.device
    seed: int
    checkpoints: Path  # a folder that only this data and these options use
    progress: Progress
    title: str = "Training"

    def titled(self, title: str) -> "Trainer":
        return replace(self, title=title)

    def quickly(self) -> torch.autocast:
        """bfloat16, where the hardware has it."""
        cuda = self.device.type == "cuda"
        native = torch.cuda.is_bf16_supported(False) if cuda else "BF16" in machine()
        return torch.autocast(self.device.type, torch.bfloat16, enabled=native)

    def fit(self, objective: Objective, epochs: int, stage: str = "") -> Outcome:
        """Leaves the objective as it was after its best epoch. Goes on from any checkpoint."""
        title = f"{self.title} {stage}".strip()
        path = self.checkpoints / f"{title.lower().replace(' ', '-')}.pt"
        optimiser = objective.optimiser()
        peaks = [group["lr"] for group in optimiser.param_groups]
        state: dict[str, Any] = {"epochs": 0, "best_epoch": 0, "merit": None}  # as in checkpoints
        if path.exists():
            state = torch.load(path, self.device, weights_only=True)
            objective.load_state_dict(state["latest"], strict=False)
            optimiser.load_state_dict(state["optimiser"])
        total, patience = epochs * objective.steps, max(LEAST_PATIENCE, epochs // 3)
        while (epoch := state["epochs"]) < min(epochs, state["best_epoch"] + patience):
            random = np.random.default_rng([self.seed, epoch])
            torch.manual_seed(random.integers(2**32))
            self.progress(title, epoch * objective.steps, total)
            for step, loss in enumerate(objective.train().losses(random), epoch * objective.steps):
                for group, peak in zip(optimiser.param_groups, peaks, strict=True):
                    group["lr"] = peak * _schedule(step, total)
                optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                self.progress(title, step + 1, total)
            latest = _learnt(objective)
            if not all(value.isfinite().all() for value in latest.values()):
                raise Diverged("training diverged; try a lower learning rate")
            validation_score = objective.eval().validation_score()
            if (
                validation_score is None
                or state["merit"] is None
                or validation_score >= state["merit"]
            ):
                state |= {"best": latest, "best_epoch": epoch + 1, "merit": validation_score}
            state |= {"epochs": epoch + 1, "latest": latest, "optimiser": optimiser.state_dict()}
            with written_whole(path) as partial, partial.open("wb") as file:
                torch.save(state, file)
        objective.eval().load_state_dict(state["best"], strict=False)
        return Outcome(state["epochs"], state["merit"])


class Diverged(SeenBeforeError):
    """The weights are no longer numbers."""


def _schedule(step: int, total: int) -> float:
    """A linear warm-up, then half a cosine."""
    return min(1, (step + 1) / (WARM_UP * total)) * (1 + math.cos(math.pi * step / total)) / 2


def _learnt(objective: Objective) -> dict[str, Tensor]:
    frozen = {name for name, value in objective.named_parameters() if not value.requires_grad}
    return {n: value.clone() for n, value in objective.state_dict().items() if n not in frozen}
