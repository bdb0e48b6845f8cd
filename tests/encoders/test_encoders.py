import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from drawn import KNOWN, NAMES, gradient_pixels, labels, plates, save
from tiny_onnx import mixing_model, pooling_model, token_model

from seenbefore import Gallery, SeenBeforeError
from seenbefore.arrays import unit
from seenbefore.encoders.custom import CustomEncoder
from seenbefore.encoders.graphs.dinov2 import DINOV2_SMALL
from seenbefore.encoders.registry import BUILT_IN, TEXT_TOWER
from seenbefore.encoders.runtime.cache import cached
from seenbefore.encoders.runtime.cpu import Network
from seenbefore.encoders.spec import Shape

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())
WIDE = Shape(112, 224)


@pytest.mark.parametrize("name", BUILT_IN)
def test_graphs_agree_with_the_makers_implementations(name):
    shape = BUILT_IN[name].fixed_shape or WIDE
    graph = BUILT_IN[name].graph(shape, GOLDEN[name])
    results = Network.compile(graph, exact=True)(gradient_pixels(shape))
    for output, expected in GOLDEN[name].items():
        assert_sampled(results[output], expected)


def test_the_text_tower_agrees_with_its_makers():
    texts = GOLDEN["texts"]
    for vector, expected in zip(TEXT_TOWER(list(texts)), texts.values(), strict=True):
        assert_sampled(vector, expected)


def assert_sampled(output, expected):
    sampled = output.ravel()[np.linspace(0, output.size - 1, len(expected), dtype=int)]
    np.testing.assert_allclose(sampled, expected, atol=5e-3)


@pytest.mark.parametrize(("prefix", "token"), [(0, False), (1, True), (5, True)])
def test_a_row_of_tokens_is_read_as_a_grid(tmp_path, prefix, token):
    encoder = CustomEncoder.read(token_model(tmp_path / "m.onnx", (32, 64), prefix))
    poolings = [view.pooling for view in encoder.views]
    assert poolings == ["token"] * token + ["mean", "centre", "grid"]
    pixels = np.zeros((32, 64, 3), np.uint8)
    pixels[:8, -8:] = 255
    patches = encoder.network(encoder.fixed_shape, [])(pixels)["patches1"]
    assert patches.shape == (4, 8, 3)
    assert np.argwhere((patches != patches[-1, 0]).any(axis=2)).tolist() == [[0, 7]]


def test_the_precision_in_use_stays_close_to_float():
    exact = Network.compile(DINOV2_SMALL.graph(WIDE, ["token12"]), exact=True)
    quick = DINOV2_SMALL.network(WIDE, ["token12"])
    for design in KNOWN:
        pixels = np.asarray(plates(design, 1)[0].resize(WIDE[::-1]))
        assert unit(exact(pixels)["token12"]) @ unit(quick(pixels)["token12"]) > 0.98


def test_a_cache_entry_cut_short_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SEENBEFORE_CACHE", str(tmp_path))
    assert cached("key", lambda: b"first") == cached("key", lambda: b"second") == b"first"
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cached("key", lambda: b"third") == b"third"


def test_a_users_onnx_file_travels_inside_the_gallery(tmp_path, examples):
    model = pooling_model(tmp_path / "mine.onnx", size=(64, 128))
    Gallery(tmp_path / "g").add(examples, encoder=model)
    model.unlink()
    gallery = Gallery((tmp_path / "g").rename(tmp_path / "moved"))
    assert gallery.tune().choice.encoder == "mine.onnx"
    assert labels(gallery, examples / NAMES[2]) == [NAMES[2]] * 5


@pytest.mark.parametrize("channels", [1, 3])
def test_the_spec_sets_size_and_scaling(tmp_path, channels):
    (tmp_path / "m.toml").write_text("size = [16, 32]\nmean = 0.5\nstd = [0.25, 0.25, 0.25]")
    encoder = CustomEncoder.read(pooling_model(tmp_path / "m.onnx", channels))
    vector = encoder.network(encoder.fixed_shape, [])(np.full((16, 32, 3), 255, np.uint8))["token2"]
    np.testing.assert_allclose(vector, [2] * 8 * channels, rtol=1e-4)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("size", "channels"),
    [((32, 64), 3), ((32, 64), 16), ((32, 64), 2), ((64, 64), 8), ((64, 32), 8)],
)
def test_a_feature_map_is_read_in_either_order(tmp_path, size, channels, channels_last):
    path = mixing_model(tmp_path / "m.onnx", size, channels, channels_last)
    encoder = CustomEncoder.read(path)
    pixels = np.zeros((*size, 3), np.uint8)
    pixels[:8, -8:] = 255
    patches = encoder.network(encoder.fixed_shape, [])(pixels)["patches1"]
    assert patches.shape == (size[0] // 8, size[1] // 8, channels)
    assert np.argwhere((patches != patches[-1, 0]).any(axis=2)).tolist() == [[0, size[1] // 8 - 1]]


def test_sizes_of_minus_one_are_open(tmp_path):
    model = onnx.load(pooling_model(tmp_path / "m.onnx", size=(-1, -1)))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    onnx.save(model, tmp_path / "m.onnx")
    assert CustomEncoder.read(tmp_path / "m.onnx").fixed_shape == (224, 224)


def test_external_data_may_lie_behind_links_but_not_outside_the_folder(tmp_path):
    whole, blobs, named = mixing_model(tmp_path / "m.onnx"), tmp_path / "blobs", tmp_path / "named"
    blobs.mkdir()
    named.mkdir()
    external = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    onnx.save(onnx.load(whole), blobs / "1", **external)
    (named / "m.onnx").symlink_to(blobs / "1")
    assert CustomEncoder.read(named / "m.onnx") == CustomEncoder.read(whole)
    (named / "m.data").symlink_to((blobs / "m.data").rename(blobs / "2"))  # as in the hub's cache
    assert CustomEncoder.read(named / "m.onnx") == CustomEncoder.read(whole)
    (blobs / "1").write_bytes((blobs / "1").read_bytes().replace(b"m.data", b"../m.x"))
    with pytest.raises(SeenBeforeError, match="outside its folder"):
        CustomEncoder.read(named / "m.onnx")


def test_what_onnx_runtime_prints_stays_out_of_the_results(quick, cli, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "onnxruntime.py").write_text("""
disable_telemetry_events = set_default_logger_severity = lambda *_: None
get_available_providers = lambda: ["CUDAExecutionProvider"]
preload_dlls = lambda: print("Failed to load libcublas")
class SessionOptions: pass
def InferenceSession(*_, **__):
    print("*** EP Error ***")
    raise RuntimeError("no driver")
""")
    save(plates(0, 1), tmp_path / "in")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    command = ["classify", quick.path, "in", "--format", "csv"]
    assert cli(*command, env=environment).stdout == cli(*command).stdout
    assert "no driver" in cli(*command, "--device", "cuda", env=environment, expect=1).stderr


@pytest.mark.parametrize(
    ("spec", "message"), [("sise = 3", "unknown key sise"), ("std = 0", "above 0"), ("=", "m.toml")]
)
def test_a_bad_spec_is_explained(tmp_path, spec, message):
    (tmp_path / "m.toml").write_text(spec)
    with pytest.raises(SeenBeforeError, match=message):
        CustomEncoder.read(pooling_model(tmp_path / "m.onnx"))


def test_a_bad_encoder_changes_nothing(gallery, tmp_path):
    before = gallery.path.read_bytes()
    (tmp_path / "notes.onnx").write_text("not a model")
    for encoder, message in ((tmp_path / "notes.onnx", "cannot be used"), ("dino", "dinov2-small")):
        with pytest.raises(SeenBeforeError, match=message):
            gallery.tune(encoder=encoder)
    with pytest.raises(SeenBeforeError, match="tune --encoder"):
        gallery.add(plates(9, 1), "new", encoder="efficientnet-b0")
    assert gallery.path.read_bytes() == before
