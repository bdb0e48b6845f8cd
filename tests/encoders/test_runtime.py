import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from drawn import plates

from seenbefore import Gallery
from seenbefore.arrays import unit
from seenbefore.encoders.graphs.dinov2 import DINOV2_SMALL
from seenbefore.encoders.graphs.vit import VisionTransformer
from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.registry import BUILT_IN
from seenbefore.encoders.runtime import cuda, devices, trial
from seenbefore.encoders.runtime.batching import Batcher
from seenbefore.encoders.runtime.cpu import Network
from seenbefore.encoders.spec import Shape

SMALL = Shape(56, 112)


def pictures(shape, count=3):
    return [np.asarray(plates(design, 1)[0].resize(shape[::-1])) for design in range(count)]


def int8_cosines(name):
    """To 32 bits, of the summary vector and of the patches."""
    encoder, outputs = BUILT_IN[name], ["token12", "patches12"]
    shape = encoder.fixed_shape or Shape(112, 224)
    exact = Network.compile(encoder.graph(shape, outputs), exact=True)
    quick = Network.compile(encoder.int8_graph(shape, outputs))
    pairs = [(exact(pixels), quick(pixels)) for pixels in pictures(shape)]
    return [np.mean([(unit(a[o]) * unit(b[o])).sum(-1).mean() for a, b in pairs]) for o in outputs]


@pytest.mark.parametrize("name", ["dinov2-small", "dinov2-base", "siglip2-base"])
def test_int8_stays_close_to_float(name):
    token, patches = int8_cosines(name)
    assert token > 0.985
    assert patches > 0.97


def test_so_it_does_without_vnni_where_sums_would_overflow():
    code = "from test_runtime import *; print(min(int8_cosines('dinov2-small')))"
    here = Path(__file__).parent
    held = {"ONEDNN_MAX_CPU_ISA": "AVX2", "PYTHONPATH": f"{here}{os.pathsep}{here.parent}"}
    assert (
        float(subprocess.check_output([sys.executable, "-c", code], env=os.environ | held)) > 0.97
    )


def test_float_gives_the_answers_of_int8_but_for_near_ties(gallery, monkeypatch):
    queries = [image for design in range(12) for image in plates(design, 4)]
    usual = list(gallery.classify(queries))
    monkeypatch.setattr(devices, "_loaded", type(devices._loaded)())
    monkeypatch.setattr(Pretrained, "key", "in float")
    monkeypatch.setattr(VisionTransformer, "precisions", ())
    for ours, theirs in zip(usual, Gallery(gallery.path).classify(queries), strict=True):
        assert ours.label == theirs.label or ours.unsure
        assert ours.score == pytest.approx(theirs.score, abs=0.08)


@pytest.mark.parametrize(
    ("half", "int8", "verdict"),
    [  # the drift and the time of each, where 32 bits take 1
        ((0, 0.5), (0.1, 0.3), "int8"),
        ((0, 0.5), (0.1, 0.49), "16-bit"),
        ((0, 0.5), (0.5, 0.1), "16-bit"),
        ((np.nan, 0.5), (0.1, 0.7), "int8"),
        ((0.5, 0.5), (0.1, 1.1), "32-bit"),
    ],
)
def test_the_trial_takes_the_quickest_precision_that_is_exact_enough(
    tmp_path, monkeypatch, half, int8, verdict
):
    monkeypatch.setenv("SEENBEFORE_CACHE", str(tmp_path))
    spent, kinds = [], {"32-bit": (0, 1), "16-bit": half, "int8": int8}
    monkeypatch.setattr(trial.time, "process_time", lambda: sum(spent))

    def compiled(graph, precision):
        drift, seconds = kinds[precision]
        spent.append(100)  # compiling does not count
        return lambda _: spent.append(seconds) or {"vector": np.array([1.0, drift])}

    tried = trial.Trial("encoder", str.encode, lambda: [0, 1], ("int8", "16-bit"))
    assert tried.verdict("machine", compiled, kinds) == verdict
    assert tried.verdict("machine", None, kinds) == verdict  # it is not tried again
    assert tried.verdict("another", compiled, ()) == "32-bit"


@pytest.mark.parametrize("name", ["dinov2-small", "efficientnet-b0"])
def test_a_batch_gives_each_image_what_it_gets_alone(name):
    encoder, images = BUILT_IN[name], pictures(SMALL, 9)
    graph = encoder.graph(SMALL, [output := encoder.views[0].output])
    batched, single = cuda.CudaNetwork(graph, "CPUExecutionProvider"), Network.compile(graph, True)
    with ThreadPoolExecutor(len(images)) as pool:
        together = [each[output] for each in pool.map(batched, images)]
    np.testing.assert_array_equal(together[-1], batched(images[-1])[output])
    np.testing.assert_allclose(together, [single(each)[output] for each in images], atol=5e-3)


def test_the_graph_for_a_gpu_in_16_bits_stays_close_to_float(monkeypatch):
    monkeypatch.setattr(cuda, "BATCH_SIZE", 2)
    graph, (pixels,) = DINOV2_SMALL.graph(SMALL, ["token12"]), pictures(SMALL, 1)
    half = cuda.CudaNetwork(cuda.halved(graph), "CPUExecutionProvider")(pixels)["token12"]
    assert unit(half) @ unit(Network.compile(graph, True)(pixels)["token12"]) > 0.999


def test_calls_that_wait_run_together_and_a_failure_reaches_each_of_them():
    sizes = []

    def doubled(batch):
        sizes.append(np.count_nonzero(batch))
        time.sleep(0.05)
        if (batch < 0).any():
            raise ValueError("negative")
        return {"twice": 2 * batch}

    batcher = Batcher(doubled, 4)
    with ThreadPoolExecutor(12) as pool:
        results = pool.map(batcher, np.arange(1, 41)[:, None])
        assert [each["twice"].item() for each in results] == list(range(2, 82, 2))
        assert sum(sizes) == 40
        assert max(sizes) == 4
        failed = [pool.submit(batcher, np.array([-1])) for _ in range(9)]
        assert all(isinstance(each.exception(), ValueError) for each in failed)
    assert batcher(np.array([3]))["twice"] == 6


def test_asking_for_cuda_without_it_is_explained(gallery, cli):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    for command in (["classify", gallery.path, "x.jpg"], ["train", gallery.path]):
        assert "CUDA" in cli(*command, "--device", "cuda", expect=1, env=hidden).stderr
