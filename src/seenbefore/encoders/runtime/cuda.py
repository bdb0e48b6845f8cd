"""Run ONNX graphs on a GPU with ONNX Runtime."""

import io
import os
from contextlib import redirect_stdout
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

PROVIDER = "CUDAExecutionProvider"
MOST_LANES = 8


@cache
def _runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)
    return onnxruntime


@cache
def missing() -> str | None:
    """Why CUDA cannot be used, if it cannot."""
    if not find_spec("onnxruntime") or PROVIDER not in _runtime().get_available_providers():
        return "it needs the extra 'cuda'; in seenbefore's folder, run: pip install '.[cuda]'"
    from seenbefore.encoders.graphs.builder import Graph
    from seenbefore.encoders.spec import Shape

    graph = Graph(Shape(1, 1))
    graph.output("pixels as floats", graph.float_pixels())
    try:
        with redirect_stdout(io.StringIO()):  # it prints its troubles, where our results go
            _runtime().preload_dlls()
            CudaNetwork(graph.serialise())
    except Exception as error:  # ONNX Runtime's own
        return f"ONNX Runtime finds no GPU that it can use ({str(error).strip().splitlines()[-1]})"
    return None


def halved(graph: bytes) -> bytes:
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    model = convert_float_to_float16(onnx.load_from_string(graph), keep_io_types=True)
    return model.SerializeToString()


class CudaNetwork:
    """Like the CPU's network, it takes one image a call, from any number of threads."""

    lanes = min(MOST_LANES, os.cpu_count() or 1)

    def __init__(self, graph: bytes) -> None:
        options = _runtime().SessionOptions()
        options.intra_op_num_threads = 1
        self._session = _runtime().InferenceSession(
            graph, options, [(PROVIDER, {"use_tf32": 0})], enable_fallback=0
        )
        if PROVIDER not in self._session.get_providers():
            raise RuntimeError("its CUDA libraries did not load")
        self._input = self._session.get_inputs()[0].name
        self._names = [output.name for output in self._session.get_outputs()]

    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        results = self._session.run(None, {self._input: pixels[None]})
        return {name: value[0] for name, value in zip(self._names, results, strict=True)}
