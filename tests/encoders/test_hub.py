"""Encoders by name. These fetch two small public models."""

import os

import numpy as np
import pytest
import timm
import torch
from drawn import NAMES, gradient_pixels, labels, plates
from huggingface_hub import close_session, constants, hf_hub_url

from seenbefore import Gallery, SeenBeforeError
from seenbefore.encoders import download, hub
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.graphs.dinov2 import DINOV2_SMALL
from seenbefore.encoders.runtime.cpu import Network
from seenbefore.encoders.spec import Shape

RESNET = "timm/resnet18.a1_in1k"


@pytest.fixture(autouse=True, scope="module")
def own_exports(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("exports")
        patch.setattr(hub, "cache_folder", lambda: folder)
        patch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 300)  # for timm's own download
        yield folder


def outputs(name):
    encoder = EncoderSet.named(name).main
    return encoder.network(encoder.fixed_shape, [])(gradient_pixels(encoder.fixed_shape))


def test_a_timm_model_gives_what_timm_does():
    model = timm.create_model(f"hf-hub:{RESNET}", pretrained=True, num_classes=0).eval()
    pixels = (gradient_pixels((224, 224)) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    expected = model(torch.tensor(pixels).float().permute(2, 0, 1)[None])[0].detach()
    found = outputs(RESNET)
    np.testing.assert_allclose(found["token1"], expected, atol=1e-3)
    assert [found[f"patches{n}"].shape[:2] for n in (2, 3, 4)] == [(14, 14), (28, 28), (7, 7)]


def test_a_transformers_model_gives_what_the_built_in_graph_does():
    graph = DINOV2_SMALL.graph(Shape(224, 224), ["token12", "patches12"])
    expected = Network.compile(graph, exact=True)(gradient_pixels((224, 224)))
    found = outputs("facebook/dinov2-small")
    np.testing.assert_allclose(found["token1"], expected["token12"], atol=5e-3)
    np.testing.assert_allclose(found["patches4"], expected["patches12"], atol=5e-3)


def test_a_timeout_that_is_meant_as_never_does_no_harm(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    close_session()  # it matters only to a new connection
    assert (hub._fetched(RESNET) / hub.WEIGHTS).exists()
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 10**9)
    close_session()
    assert len(b"".join(download._range(hf_hub_url(RESNET, hub.WEIGHTS), 0, 8))) == 8


def test_once_exported_it_needs_neither_torch_nor_the_hub(tmp_path, examples, cli, own_exports):
    EncoderSet.named(RESNET)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "torch.py").write_text("raise ImportError")
    env = os.environ | {"SEENBEFORE_CACHE": str(own_exports), "HF_HUB_OFFLINE": "1"}
    cli("add", "g", examples, "--encoder", RESNET, env=env | {"PYTHONPATH": str(tmp_path / "site")})
    gallery = Gallery(tmp_path / "g")
    assert gallery.info().choice.encoder == RESNET
    assert labels(gallery, examples / NAMES[2]) == [NAMES[2]] * 5
    assert gallery.explain(plates(2, 1)[0]).prediction.nearest == NAMES[2]


def test_a_model_that_brings_its_own_code_is_refused(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}'
    )
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.setattr(hub, "_fetched", lambda name: tmp_path)
    with pytest.raises(SeenBeforeError, match=r"some/model cannot be used .* custom code"):
        EncoderSet.named("some/model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("typed", ["models/mine.onnx", "here/mine", "/a/b", "a/b/c", "../b"])
def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path, monkeypatch, typed):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").mkdir()
    with pytest.raises(SeenBeforeError, match="there is no encoder or file"):
        EncoderSet.named(typed)
