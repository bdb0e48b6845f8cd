"""The built-in encoders in torch: timm's networks, with the weights that the graphs are made of."""

from collections.abc import Sequence

import numpy as np
import torch
from timm import create_model
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from seenbefore.encoders import efficientnet, pooling
from seenbefore.encoders.builtin import Dinov2, EfficientNet
from seenbefore.encoders.dinov2 import HEAD_WIDTH, PATCH
from seenbefore.encoders.graph import IMAGENET_MEAN, IMAGENET_STD
from seenbefore.encoders.spec import Pooling, Shape, View
from seenbefore.training.networks import Net

# Where timm's names differ from the makers'. Query, key and value are one matrix in timm.
_RENAMED = {
    "blocks.": "encoder.layer.",
    "attn.proj": "attention.output.dense",
    "ls1.gamma": "layer_scale1.lambda1",
    "ls2.gamma": "layer_scale2.lambda1",
    "patch_embed.proj": "embeddings.patch_embeddings.projection",
    "pos_embed": "embeddings.position_embeddings",
    "cls_token": "embeddings.cls_token",
    "norm.": "layernorm.",
}


def pooled(output: Tensor, kind: Pooling) -> Tensor:
    """A batch of outputs, pooled as `encoders.pooling` does."""
    if kind == "token":
        return output
    if kind == "mean":
        return output.mean(dim=(1, 2))
    weights = pooling.grid_weights if kind == "grid" else pooling.centre_weights
    return (output.new_tensor(weights(*output.shape[1:3])) @ output.flatten(1, 2)).flatten(1)


class Backbone(Net):
    def forward(self, pixels: Tensor) -> Tensor:
        main = View("", *self.views[0])
        return pooled(self.outputs(pixels)[main.output], main.pooling)

    @staticmethod
    def inputs(pixels: Tensor) -> Tensor:
        x = pixels.float()
        return ((x - x.new_tensor(IMAGENET_MEAN)) / x.new_tensor(IMAGENET_STD)).permute(0, 3, 1, 2)


class Dinov2Net(Backbone):
    """Ends at the deepest view's layer."""

    def __init__(self, encoder: Dinov2, views: Sequence[tuple[int, Pooling]]) -> None:
        super().__init__()
        self.views, self.facts = views, {"name": encoder.name}
        weights = encoder.weights()
        _, places, width = weights["embeddings.position_embeddings"].shape
        self._side = round((places - 1) ** 0.5)
        self.vit = VisionTransformer(
            self._side * PATCH, PATCH, num_classes=0, embed_dim=width, init_values=1,
            depth=max(layer for layer, _ in views), num_heads=width // HEAD_WIDTH,
            weight_init="skip",
        )  # fmt: skip
        self.vit.load_state_dict(
            {
                name: torch.tensor(np.concatenate([weights[part] for part in _makers_names(name)]))
                for name in self.vit.state_dict()
            }
        )

    def train_only_last(self, blocks: int) -> None:
        self.requires_grad_(False)
        for layer in self.vit.blocks[-blocks:].modules():
            if isinstance(layer, nn.Linear):
                layer.weight.requires_grad_()

    def outputs(self, pixels: Tensor) -> dict[str, Tensor]:
        vit = self.vit
        patches = vit.patch_embed.proj(self.inputs(pixels))
        grid, positions = patches.shape[2:], vit.get_parameter("pos_embed")
        square = positions[:, 1:].reshape(1, self._side, self._side, -1).permute(0, 3, 1, 2)
        patches = patches + nn.functional.interpolate(square, grid, mode="bicubic")
        first = (vit.get_parameter("cls_token") + positions[:, :1]).expand(len(pixels), -1, -1)
        x = torch.cat([first, patches.flatten(2).transpose(1, 2)], dim=1)
        results = {}
        for layer, block in enumerate(vit.blocks, start=1):
            x = block(x)
            if any(layer == wanted for wanted, _ in self.views):
                normal = vit.norm(x)
                results[f"token{layer}"] = normal[:, 0]
                results[f"patches{layer}"] = normal[:, 1:].unflatten(1, grid)
        return results

    @property
    def last_map(self) -> nn.Module:
        # The class token reads the patches that enter the last block, not those that leave it.
        return self.vit.blocks[-1].get_submodule("norm1")

    def as_map(self, output: Tensor, shape: Shape) -> Tensor:
        return output[0, 1:].reshape(shape.height // PATCH, shape.width // PATCH, -1)

    def changed_weights(self) -> dict[str, np.ndarray]:
        return {
            part: value.detach().cpu().half().numpy()
            for name, parameter in self.vit.named_parameters()
            if parameter.requires_grad
            for parts in [_makers_names(name)]
            for part, value in zip(parts, parameter.chunk(len(parts)), strict=True)
        }


def _makers_names(name: str) -> list[str]:
    for ours, theirs in _RENAMED.items():
        name = name.replace(ours, theirs)
    parts = ("query", "key", "value")
    return list(dict.fromkeys(name.replace("attn.qkv", f"attention.attention.{p}") for p in parts))


class EfficientNetNet(Backbone):
    def __init__(self, encoder: EfficientNet, views: Sequence[tuple[int, Pooling]]) -> None:
        super().__init__()
        self.views, self.facts = views, {"name": encoder.name}
        self.cnn: nn.Module = create_model("efficientnet_b0", num_classes=0)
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
