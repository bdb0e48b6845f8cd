"""A timm or transformers vision model as an ONNX graph. It needs the extra `train`.

The outputs are its summary vector, its maps at about two thirds and one half of its depth, where
layouts show best, and its last map. A transformer's maps may be rows of tokens.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from seenbefore.encoders.graphs.traced import traced
from seenbefore.errors import SeenBeforeError

Spec = dict[str, list[float] | list[int]]  # as in an ONNX file's own


def export(folder: Path) -> tuple[bytes, Spec]:
    """From a folder with the model's settings and its safetensors."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    network = (_Timm if "pretrained_cfg" in config else _Transformers)(folder).eval()
    example = torch.zeros(1, 3, *network.size)
    with torch.no_grad():
        names = [f"output{number}" for number in range(len(network(example)))]
    spec: Spec = {"size": list(network.size), "mean": network.mean, "std": network.std}
    return traced(network, example, "image", names), spec


def _depths(count: int) -> list[int]:
    """Among that many maps."""
    places = ((2 * count - 1) // 3, (count - 1) // 2, count - 1)
    return list(dict.fromkeys(places))


class _Timm(nn.Module):
    def __init__(self, folder: Path) -> None:
        from timm import create_model

        super().__init__()
        self.model: Any = create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        facts: Any = self.model.pretrained_cfg
        self.size = tuple(facts["input_size"][1:])
        self.mean, self.std = list(facts["mean"]), list(facts["std"])

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        if hasattr(self.model, "forward_intermediates"):
            last, maps = self.model.forward_intermediates(image, norm=True)
        else:
            maps = [last := self.model.forward_features(image)]
        summary = self.model.forward_head(last, pre_logits=True)
        return summary, *(maps[depth] for depth in _depths(len(maps)))


class _Transformers(nn.Module):
    def __init__(self, folder: Path) -> None:
        import transformers

        super().__init__()
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        whole, loading = transformers.AutoModel.from_pretrained(
            folder, trust_remote_code=False, use_safetensors=True, dtype=torch.float32,
            attn_implementation="eager", output_loading_info=True,
        )  # fmt: skip
        self.model = getattr(whole, "vision_model", whole)
        # A classifier's weights leave its pooler out, which is then random.
        self._pooled = not loading["missing_keys"]
        if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
            raise SeenBeforeError(f"its weights lack {missing[0]}")
        facts = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        self.size = _size(facts.to_dict())
        normalised = getattr(facts, "do_normalize", False)
        self.mean = list(facts.image_mean) if normalised else [0.0]
        self.std = list(facts.image_std) if normalised else [1.0]

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        result = self.model(pixel_values=image, output_hidden_states=True)
        maps = [*result.hidden_states[1:-1], result.last_hidden_state]
        summary = result.get("pooler_output") if self._pooled else None
        if summary is None:
            summary = maps[-1][:, 0] if maps[-1].ndim == 3 else maps[-1].mean(dim=(2, 3))
        return summary.flatten(1), *(maps[depth] for depth in _depths(len(maps)))


def _size(facts: Mapping[str, Any]) -> tuple[int, ...]:
    """What the model sees after its makers' resizing and cropping."""
    size = facts["crop_size"] if facts.get("do_center_crop") else facts["size"]
    side = size.get("shortest_edge")
    return size.get("height") or side, size.get("width") or side
