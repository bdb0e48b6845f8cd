"""Write golden.json from the makers' implementations. Needs the extra `peers`.

PYTHONPATH=tests python tests/encoders/make_golden.py
"""

import json
from pathlib import Path

import numpy as np
import timm
import torch
from drawn import gradient_pixels
from transformers import AutoModel, AutoProcessor

from seenbefore.encoders.registry import BUILT_IN

SAMPLES = 24
TEXTS = "a red fox", "Schneeeule", "柴犬", "long " * 80


def sampled(tensor):
    values = tensor.reshape(-1).numpy()
    return [round(float(v), 4) for v in values[np.linspace(0, len(values) - 1, SAMPLES, dtype=int)]]


@torch.inference_mode()
def towers(release):
    model, processor = (
        kind.from_pretrained(release.repository, revision=release.revision)
        for kind in (AutoModel, AutoProcessor)
    )
    texts = [text.lower() for text in TEXTS]  # as it was trained
    fixed = {"padding": "max_length", "max_length": 64, "truncation": True}
    given = processor(gradient_pixels((224, 224)), texts, return_tensors="pt", **fixed)
    image = model.vision_model(given["pixel_values"])
    words = torch.nn.functional.normalize(model.text_model(given["input_ids"]).pooler_output)
    seen = {"token12": image.pooler_output, "patches12": image.last_hidden_state}
    return seen, dict(zip(TEXTS, words, strict=True))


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
    found = {}
    for name, encoder in BUILT_IN.items():
        if encoder.text:
            found[name], found["texts"] = towers(encoder.release)
        else:
            found[name] = outputs(name, encoder.release)
    golden = {name: {key: sampled(x) for key, x in part.items()} for name, part in found.items()}
    Path(__file__).with_name("golden.json").write_text(json.dumps(golden) + "\n")
