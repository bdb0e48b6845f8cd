"""Write golden.json from the makers' implementations. Needs the extra `peers`.

PYTHONPATH=tests python tests/encoders/make_golden.py
"""

import json
from pathlib import Path

import numpy as np
import timm
import torch
from drawn import gradient_pixels
from transformers import AutoModel

from seenbefore.encoders.registry import BUILT_IN

SAMPLES = 24


def sampled(tensor):
    values = tensor.reshape(-1).numpy()
    return [round(float(v), 4) for v in values[np.linspace(0, len(values) - 1, SAMPLES, dtype=int)]]


@torch.inference_mode()
def outputs(name, release):
    scaled = (gradient_pixels() / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    pixels = torch.from_numpy(scaled).permute(2, 0, 1)[None].float()
    if name.startswith("dinov2"):
        model = AutoModel.from_pretrained(release.repository, revision=release.revision).eval()
        layers = model(pixels, output_hidden_states=True).hidden_states
        return {
            "token12": model.layernorm(layers[12])[0, 0],
            "patches6": model.layernorm(layers[6])[0, 1:],
        }
    model = timm.create_model(f"hf-hub:{release.repository}", pretrained=True).eval()
    return {
        "patches3": model.blocks[:3](model.bn1(model.conv_stem(pixels)))[0].permute(1, 2, 0),
        "patches8": model.forward_features(pixels)[0].permute(1, 2, 0),
    }


if __name__ == "__main__":
    golden = {
        name: {key: sampled(value) for key, value in outputs(name, encoder.release).items()}
        for name, encoder in BUILT_IN.items()
    }
    Path(__file__).with_name("golden.json").write_text(json.dumps(golden) + "\n")
