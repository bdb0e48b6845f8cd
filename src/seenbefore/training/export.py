"""Write a trained encoder: an ONNX file that runs anywhere, and its spec."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch

from seenbefore.atomic import written_whole
from seenbefore.encoders.graphs.builder import PIXELS
from seenbefore.encoders.graphs.traced import traced
from seenbefore.encoders.registry import BUILT_IN
from seenbefore.encoders.spec import View
from seenbefore.encoders.trained import INITIALIZER, Training
from seenbefore.scoring.scorers.meta import NEAREST, SHORTLIST
from seenbefore.training.meta import WIDTH
from seenbefore.training.recipes import Learnt


def write_encoder(learnt: Learnt, path: Path, classes: list[str], seen: Iterable[bytes]) -> None:
    """`seen` holds the digests of the images that it was trained on."""
    net, shape, head = learnt.net.cpu().eval(), learnt.shape, b""
    if learnt.head:
        sets = torch.zeros(1, SHORTLIST, 1 + NEAREST, WIDTH)
        head = traced(learnt.head.cpu().eval(), sets, "sets", ["logits"])
    training = Training.of(net.facts, net.views, net.changed_weights(), seen, head)
    outputs = [View("", *view).output for view in net.views]
    if base := BUILT_IN.get(training.network["name"]):
        graph = replace(base, training=training).graph(shape, outputs)
    else:
        graph = traced(net, torch.zeros(1, *shape, 3, dtype=torch.uint8), PIXELS, outputs[:1])
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(graph))
    blob = np.frombuffer(training.blob, np.uint8)
    model.graph.initializer.append(onnx.numpy_helper.from_array(blob, INITIALIZER))
    names = "".join(f"    {json.dumps(name, ensure_ascii=False)},\n" for name in classes)
    spec = f"size = {list(shape)}  # height, width\ntrained_on = [\n{names}]\n"
    with written_whole(path.with_suffix(".toml")) as spec_file, written_whole(path) as graph_file:
        graph_file.write_bytes(model.SerializeToString())
        spec_file.write_text(spec, encoding="utf-8")
