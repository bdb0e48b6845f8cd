"""A new vision transformer needs a spec and a line in the registry, and nothing else."""

import hashlib

import numpy as np
import pytest
import timm
import torch
from drawn import NAMES, plates, share
from safetensors.numpy import save

from seenbefore.encoders.graphs.vit import VisionTransformer
from seenbefore.encoders.registry import BUILT_IN
from seenbefore.encoders.runtime.cpu import Network
from seenbefore.encoders.spec import Shape
from seenbefore.encoders.weights import Release
from seenbefore.gallery import Gallery
from seenbefore.training.backbones import TorchVisionTransformer

KINDS = {
    ("cls_token",): {},
    ("cls_token", "reg_token"): {"reg_tokens": 4, "no_embed_class": True},
    (): {"class_token": False},
}


@pytest.fixture(params=KINDS, ids=["class token", "registers", "patches alone"])
def tiny_vit(request, tmp_path, monkeypatch):
    """Unlike DINOv2 in its patches, heads, normalisation, layer scale and names of weights."""
    torch.manual_seed(0)
    net = timm.models.VisionTransformer(
        224,
        16,
        num_classes=0,
        embed_dim=48,
        depth=2,
        num_heads=3,
        global_pool="",
        **KINDS[request.param],
    )
    content = save({name: value.numpy() for name, value in net.state_dict().items()})
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/model.safetensors").write_bytes(content)
    monkeypatch.setenv("SEENBEFORE_WEIGHTS", str(tmp_path))
    spec = VisionTransformer(
        name="tiny",
        release=Release("none", "none", hashlib.sha256(content).hexdigest(), 1, "MIT"),
        offered=((2, "token" if request.param else "mean"), (1, "grid"), (2, "grid")),
        full_cost=0.1,
        patch_size=16,
        mean=np.full(3, 127.5),
        std=np.full(3, 127.5),
        depth=2,
        head_width=16,
        prefix_tokens=request.param,
    )
    monkeypatch.setitem(BUILT_IN, spec.name, spec)
    return net.eval()


def test_its_graph_agrees_with_timm(tiny_vit):
    pixels = np.array(plates(0, 1)[0].resize((224, 224)))
    spec, outputs = BUILT_IN["tiny"], {view.output for view in BUILT_IN["tiny"].views}
    found = Network.compile(spec.graph(Shape(224, 224), outputs), exact=True)(pixels)
    with torch.no_grad():
        (tokens,) = tiny_vit(torch.tensor(pixels / 127.5 - 1).float().permute(2, 0, 1)[None])
        twin = TorchVisionTransformer(spec, spec.offered).outputs(torch.tensor(pixels)[None])
    np.testing.assert_allclose(found["patches2"].reshape(196, -1), tokens[-196:], atol=1e-3)
    for name in outputs:
        np.testing.assert_allclose(found[name], twin[name][0], atol=1e-3)


def test_a_gallery_tunes_answers_and_explains_with_it(tiny_vit, examples, tmp_path):
    gallery = Gallery(tmp_path / "g")
    gallery.add(examples, encoder="tiny")
    choice = gallery.tune(fast=True).choice
    assert choice.width % 16 == choice.height % 16 == 0
    assert np.mean([share(gallery, plates(d, 5), NAMES[d]) for d in range(6)]) > 0.5
    for method in ("occlusion", "grad-cam"):
        assert gallery.explain(plates(0, 1)[0], method=method).maps[0].values.shape == (160, 320)
