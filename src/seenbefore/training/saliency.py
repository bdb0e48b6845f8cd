"""Gradient maps and feature visualisation (Haushofer, 2021, sections 2.3 and 3.4).

A class's logit is the cosine to its centre, so a class needs no weights of its own, and one that
was added after training is explained like any other.
"""

from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from seenbefore.encoders import pooling
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import FeatureSpec
from seenbefore.encoders.spec import COLOUR, Shape, View
from seenbefore.errors import SeenBeforeError
from seenbefore.progress import Progress, counted
from seenbefore.scoring.whitening import Whitening
from seenbefore.training.backbones import BACKBONES, pooled
from seenbefore.training.networks import Net, ThesisNet

STEPS, RATE, JITTER = 150, 0.08, 6
OCTAVES = 5  # coarse ones weigh more, or the image would be noise that happens to fool the net


class Gradients:
    """A gallery's features and whitening, in torch."""

    def __init__(self, encoders: EncoderSet, features: FeatureSpec, whitening: Whitening) -> None:
        self._features, self._whitening = features, whitening
        views = [view for view in features.gains if view != COLOUR]
        self._nets = {
            name: _in_torch(encoders, name, [v for v in views if v.encoder == name])
            for name in dict.fromkeys(view.encoder for view in views)
        }
        self._main = next(iter(self._nets.values()))
        self._shapes = {name: encoders.shape(name, features.shape) for name in self._nets}
        self._shape = next(iter(self._shapes.values()))  # the main network's
        self._largest = Shape(*np.max(list(self._shapes.values()), axis=0).tolist())

    def saliency(self, image: Image.Image, centre: np.ndarray) -> np.ndarray:
        """Vanilla: the size of the logit's gradient at each pixel."""
        pixels = self._pixels(image)
        (gradient,) = torch.autograd.grad(self._logit(pixels, centre), pixels)
        return gradient[0].abs().amax(dim=2).numpy()

    def grad_cam(self, image: Image.Image, centre: np.ndarray) -> np.ndarray:
        """Eq. 2.23 and 2.24, on the last feature map."""
        pixels = self._pixels(image)
        logit, features = self._watched(lambda: self._logit(pixels, centre))
        (gradient,) = torch.autograd.grad(logit, features)
        weights = self._main.as_map(gradient, self._shape).mean(dim=(0, 1))
        return (self._main.as_map(features, self._shape) @ weights).relu().detach().numpy()

    def toward_class(self, centre: np.ndarray, progress: Progress) -> Image.Image:
        return self._optimised(lambda pixels: self._logit(pixels, centre), progress)

    def toward_channel(self, channel: int, progress: Progress) -> Image.Image:
        """Of the feature map that Grad-CAM reads."""

        def activation(pixels: Tensor) -> Tensor:
            features = self._watched(lambda: self._main(_resized(pixels, self._shape)))[1]
            channels = self._main.as_map(features, self._shape).mean(dim=(0, 1))
            if not 0 <= channel < len(channels):
                raise SeenBeforeError(f"the encoder's channels are 0 to {len(channels) - 1}")
            return channels[channel]

        return self._optimised(activation, progress)

    def _optimised(self, goal: Callable[[Tensor], Tensor], progress: Progress) -> Image.Image:
        shape, random = self._largest, torch.Generator().manual_seed(0)
        sizes = [(-(-shape.height // 2**n), -(-shape.width // 2**n)) for n in range(OCTAVES)]
        octaves = [(0.1 * torch.randn(1, 3, *s, generator=random)).requires_grad_() for s in sizes]
        optimiser = torch.optim.Adam(octaves, RATE, maximize=True)

        def pixels() -> Tensor:
            grown = [functional.interpolate(each, shape, mode="bilinear") for each in octaves]
            mixed = torch.stack([each * (n + 1) / 10 for n, each in enumerate(grown)]).sum(dim=0)
            grey = mixed.mean(dim=1, keepdim=True)  # photos vary more in light than in hue
            return 255 * (grey + 0.5 * mixed).sigmoid().permute(0, 2, 3, 1)

        for _ in counted(range(STEPS), progress, "Optimising", STEPS):
            shift = torch.randint(-JITTER, JITTER + 1, (2,), generator=random).tolist()
            optimiser.zero_grad()
            torch.autograd.backward(goal(pixels().roll(shift, (1, 2))))
            optimiser.step()
        return Image.fromarray(pixels()[0].detach().byte().numpy())

    def _pixels(self, image: Image.Image) -> Tensor:
        resized = image.resize(self._largest[::-1], Image.Resampling.BICUBIC)
        return torch.tensor(np.array(resized, np.float32)[None], requires_grad=True)

    def _watched(self, work: Callable[[], Tensor]) -> tuple[Tensor, Tensor]:
        """Its result, and the main network's last feature map."""
        seen: list[Tensor] = []
        with self._main.last_map.register_forward_hook(lambda _, __, output: seen.append(output)):
            return work(), seen[0]

    def _logit(self, pixels: Tensor, centre: np.ndarray) -> Tensor:
        sized = {name: _resized(pixels, shape) for name, shape in self._shapes.items()}
        outputs, parts = {name: net.outputs(sized[name]) for name, net in self._nets.items()}, []
        for view, gain in self._features.gains.items():
            if view == COLOUR:  # a histogram has no gradient
                image = Image.fromarray(pixels[0].detach().byte().numpy())
                part = torch.tensor(pooling.colour(image))
            else:
                output = outputs[view.encoder][view.output]
                if basis := self._features.bases.get(view):
                    output = (output - torch.tensor(basis.mean)) @ torch.tensor(basis.axes)
                part = pooled(output, view.pooling)[0]
            parts.append(gain * functional.normalize(part, dim=0))
        origin, axes, effects = (torch.tensor(a).float() for a in vars(self._whitening).values())
        point = torch.cat(parts)[: len(origin)] - origin
        point = point + point @ axes.T @ effects
        return functional.cosine_similarity(point, point.new_tensor(centre), dim=0)


def _resized(pixels: Tensor, shape: Shape) -> Tensor:
    if Shape(*pixels.shape[1:3]) == shape:
        return pixels
    planes = pixels.permute(0, 3, 1, 2)
    return functional.interpolate(planes, shape, mode="bicubic", antialias=True).permute(0, 2, 3, 1)


def _in_torch(encoders: EncoderSet, name: str, views: list[View]) -> Net:
    net: Net
    wanted = [(view.layer, view.pooling) for view in views]
    base = encoders.pretrained(name)
    if twins := [twin for kind, twin in BACKBONES.items() if isinstance(base, kind)]:
        net = twins[0](base, wanted)
    elif not base and encoders.custom and (training := encoders.custom.training):
        net = ThesisNet(**training.network)
        net.load_weights(training.weights)
        for place, module in list(net.named_modules()):
            if isinstance(module, torch.nn.ReLU):  # a channel that is off needs a slope to climb
                net.set_submodule(place, torch.nn.LeakyReLU(1e-4))
    else:
        raise SeenBeforeError(
            f"{name} gives no gradients, as only built-in and trained encoders do; "
            "use the default method"
        )
    return net.eval().requires_grad_(False)
