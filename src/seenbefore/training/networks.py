"""The thesis's two small networks (Haushofer, 2021, tables 3.1 and 3.2)."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from seenbefore.encoders.spec import Pooling, Shape

GREY = (0.299, 0.587, 0.114)
WIDTHS = (32, 32, 32, 64, 64)
HIDDEN = 128


class Net(nn.Module):
    """From pixels (batch, height, width, 3), valued 0 to 255, to the embedding that is trained."""

    views: Sequence[tuple[int, Pooling]]
    facts: dict[str, object]  # enough to build it again

    def outputs(self, pixels: Tensor) -> dict[str, Tensor]:
        """What its graph offers, named as `View.output` does."""
        raise NotImplementedError

    @property
    def last_map(self) -> nn.Module:
        """The module that gives the last feature map that the embedding depends on."""
        raise NotImplementedError

    def as_map(self, output: Tensor, shape: Shape) -> Tensor:
        """From that module's output for one image to (rows, columns, channels)."""
        return output[0].permute(1, 2, 0)

    def changed_weights(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().numpy() for name, value in self.state_dict().items()}

    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(weights[name]) for name in self.state_dict()})


class ThesisNet(Net):
    views = ((1, "token"),)

    def __init__(self, name: str, shape: Sequence[int], colour: bool, embedding_size: int) -> None:
        super().__init__()
        self.facts = {
            "name": name,
            "shape": shape,
            "colour": colour,
            "embedding_size": embedding_size,
        }
        self.colour = colour
        channels = 3 if colour else 1
        self.features = _vgg(channels) if name == "vgg" else _resnet(channels)
        pool = nn.MaxPool2d(2) if name == "vgg" else nn.AvgPool2d(2)
        with torch.no_grad():
            flat = pool(self.features.eval()(torch.zeros(1, channels, *Shape(*shape)))).numel()
        hidden = [nn.Linear(flat, HIDDEN), nn.ReLU()] if name == "vgg" else []
        last = nn.Linear(HIDDEN if hidden else flat, embedding_size)
        self.head = nn.Sequential(pool, nn.Flatten(), *hidden, last)
        self.train()

    def inputs(self, pixels: Tensor) -> Tensor:
        """(batch, channels, height, width), valued about -2 to 2."""
        x = pixels.float()
        if not self.colour:
            x = (x * x.new_tensor(GREY)).sum(dim=3, keepdim=True)
        return ((x - 128) / 64).permute(0, 3, 1, 2)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(self.features(self.inputs(pixels)))

    def outputs(self, pixels: Tensor) -> dict[str, Tensor]:
        return {"token1": self(pixels)}

    @property
    def last_map(self) -> nn.Module:
        return self.features


def _vgg(channels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, width in pairwise((channels, *WIDTHS)):
        layers += [nn.MaxPool2d(2)] if layers else []
        for inputs in (before, width):
            layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(), nn.BatchNorm2d(width)]
    return nn.Sequential(*layers)


def _resnet(channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, WIDTHS[0], 3, padding=1),
        _Block(WIDTHS[0], WIDTHS[0], stride=1),
        *(_Block(before, width, stride=2) for before, width in pairwise(WIDTHS)),
        *_activation(WIDTHS[-1]),
        nn.Conv2d(WIDTHS[-1], HIDDEN, 1),
        *_activation(HIDDEN),
    )


def _activation(width: int) -> tuple[nn.Module, nn.Module]:
    return nn.BatchNorm2d(width), nn.ReLU()


class _Block(nn.Module):
    """Pre-activation: nothing but a sum, or a linear shortcut, lies between blocks."""

    def __init__(self, before: int, width: int, stride: int) -> None:
        super().__init__()
        self.path = nn.Sequential(
            *_activation(before),
            nn.Conv2d(before, width, 3, stride, padding=1),
            *_activation(width),
            nn.Conv2d(width, width, 3, padding=1),
        )
        self.shortcut = nn.Identity() if stride == 1 else nn.Conv2d(before, width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.path(x) + self.shortcut(x)
