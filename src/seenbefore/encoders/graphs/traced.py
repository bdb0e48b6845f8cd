"""From a network in torch to an ONNX graph. It needs the extra `train`."""

import logging
import warnings
from collections.abc import Sequence

import torch


def traced(
    module: torch.nn.Module, example: torch.Tensor, takes: str, gives: Sequence[str]
) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about the exporter's own insides
        program = torch.onnx.export(
            module, (example,), input_names=[takes], output_names=gives, verbose=False
        )
    model = program.model_proto  # type: ignore[union-attr]
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, which name this machine's folders
    return model.SerializeToString()
