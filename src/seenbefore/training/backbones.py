"""The built-in encoders in torch: timm's networks, with the weights that the graphs are made of."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from timm import create_model
from timm.models import vision_transformer
from torch import Tensor, nn

from seenbefore.encoders import pooling
from seenbefore.encoders.graphs import efficientnet
from seenbefore.encoders.graphs.efficientnet import EfficientNet
from seenbefore.encoders.graphs.vit import VisionTransformer
from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.spec import Pooling, Shape, View
from seenbefore.training.networks import Net


def pooled(output: Tensor, kind: Pooling) -> Tensor:
    """A batch of outputs, pooled as `encoders.pooling` does."""
    if kind == "token":
        return output
    if kind == "mean":
        return output.mean(dim=(1, 2))
    weights = pooling.grid_weights if kind == "grid" else pooling.centre_weights
    return (output.new_tensor(weights(*output.shape[1:3])) @ output.flatten(1, 2)).flatten(1)


class Backbone(Net):
    def __init__(self, encoder: Pretrained, views: Sequence[tuple[int, Pooling]]) -> None:
        super().__init__()
        self.encoder, self.views, self.facts = encoder, views, {"name": encoder.name}

    def forward(self, pixels: Tensor) -> Tensor:
        main = View("", *self.views[0])
        return pooled(self.outputs(pixels)[main.output], main.pooling)

    def inputs(self, pixels: Tensor) -> Tensor:
        x, spec = pixels.float(), self.encoder
        return ((x - x.new_tensor(spec.mean)) / x.new_tensor(spec.std)).permute(0, 3, 1, 2)


class TorchVisionTransformer(Backbone):
    """Ends at the deepest view's layer."""

    encoder: VisionTransformer

    def __init__(self, encoder: VisionTransformer, views: Sequence[tuple[int, Pooling]]) -> None:
        super().__init__(encoder, views)
        weight = encoder.timm_weights()
        places, width = weight("pos_embed").shape[-2:]
        self._side = math.isqrt(places)
        prefix = {name: weight(name).shape[1] for name in encoder.prefix_tokens}
        self._first = sum(prefix.values())
        self.vit = vision_transformer.VisionTransformer(
            self._side * encoder.patch_size, encoder.patch_size, num_classes=0, embed_dim=width,
            depth=max(layer for layer, _ in views), num_heads=width // encoder.head_width,
            init_values=1 if encoder.layer_scale else None, weight_init="skip",
            global_pool=encoder.global_pool, act_layer=partial(nn.GELU, encoder.gelu),
            class_token="cls_token" in prefix, reg_tokens=prefix.get("reg_token", 0),
            no_embed_class=places == self._side**2,
        )  # fmt: skip

        def stored(name: str) -> np.ndarray:
            if not (part := re.fullmatch(r"attn_pool\.(q|kv)\.(\w+)", name)):
                return weight(name)
            joined = weight(f"attn_pool.in_proj_{part[2]}")
            return joined[:width] if part[1] == "q" else joined[width:]

        state = self.vit.state_dict()
        self.vit.load_state_dict({n: torch.tensor(stored(n)).view_as(state[n]) for n in state})

    def train_only_last(self, blocks: int) -> None:
        self.requires_grad_(False)
        for layer in self.vit.blocks[-blocks:].modules():
            if isinstance(layer, nn.Linear):
                layer.weight.requires_grad_()

    def outputs(self, pixels: Tensor) -> dict[str, Tensor]:
        vit = self.vit
        patches = vit.patch_embed.proj(self.inputs(pixels))
        grid, positions = patches.shape[2:], vit.get_parameter("pos_embed")
        of_prefix, square = positions.tensor_split([-(self._side**2)], dim=1)
        square = square.reshape(1, self._side, self._side, -1).permute(0, 3, 1, 2)
        patches = patches + nn.functional.interpolate(square, grid, mode="bicubic")
        prefix = [
            vit.get_parameter(n).expand(len(pixels), -1, -1) for n in self.encoder.prefix_tokens
        ]
        x = torch.cat([*prefix, patches.flatten(2).transpose(1, 2)], dim=1)
        x[:, : of_prefix.shape[1]] += of_prefix
        results = {}
        for layer, block in enumerate(vit.blocks, start=1):
            x = block(x)
            if any(layer == wanted for wanted, _ in self.views):
                normal = vit.norm(x)
                results[f"token{layer}"] = vit.attn_pool(normal) if vit.attn_pool else normal[:, 0]
                results[f"patches{layer}"] = normal[:, self._first :].unflatten(1, grid)
        return results

    @property
    def last_map(self) -> nn.Module:
        # The class token reads the patches that enter the last block, not those that leave it.
        return self.vit.blocks[-1].get_submodule("norm1")

    def as_map(self, output: Tensor, shape: Shape) -> Tensor:
        return output[0, self._first :].reshape(
            *(side // self.encoder.patch_size for side in shape), -1
        )

    def changed_weights(self) -> dict[str, np.ndarray]:
        return {
            part: value.detach().cpu().half().numpy()
            for name, parameter in self.vit.named_parameters()
            if parameter.requires_grad
            for parts in [self.encoder.makers_names(name)]
            for part, value in zip(parts, parameter.chunk(len(parts)), strict=True)
        }


class TorchEfficientNet(Backbone):
    def __init__(self, encoder: Pretrained, views: Sequence[tuple[int, Pooling]]) -> None:
        super().__init__(encoder, views)
        self.cnn: nn.Module = create_model(encoder.name.replace("-", "_"), num_classes=0)
        weights = encoder.weights()
        self.cnn.load_state_dict({n: torch.tensor(weights[n]) for n in self.cnn.state_dict()})

    def outputs(self, pixels: Tensor) -> dict[str, Tensor]:
        part = self.cnn.get_submodule
        x = part("bn1")(part("conv_stem")(self.inputs(pixels)))
        maps = [x := stage(x) for stage in part("blocks").children()]
        maps.append(part("bn2")(part("conv_head")(x)))
        layers = range(1, efficientnet.HEAD_LAYER + 1)
        return {
            f"patches{n}": each.permute(0, 2, 3, 1) for n, each in zip(layers, maps, strict=True)
        }

    @property
    def last_map(self) -> nn.Module:
        layer = max(layer for layer, _ in self.views)
        name = "bn2" if layer == efficientnet.HEAD_LAYER else f"blocks.{layer - 1}"
        return self.cnn.get_submodule(name)

    def changed_weights(self) -> dict[str, np.ndarray]:
        weights = self.cnn.state_dict().items()
        return {name: value.cpu().numpy() for name, value in weights if value.is_floating_point()}


# The network for each architecture.
BACKBONES: dict[type[Pretrained], Callable[[Any, Sequence[tuple[int, Pooling]]], Backbone]] = {
    VisionTransformer: TorchVisionTransformer,
    EfficientNet: TorchEfficientNet,
}
