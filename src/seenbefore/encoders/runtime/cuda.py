"""Run ONNX graphs on a GPU with ONNX Runtime."""

import io
import os
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from seenbefore.encoders.graphs.builder import BATCH, Graph
from seenbefore.encoders.runtime.batching import Batcher
from seenbefore.encoders.runtime.cache import cached
from seenbefore.encoders.runtime.trial import EXACT, Precision, Trial
from seenbefore.parallel import MOST_THREADS

PROVIDER = "CUDAExecutionProvider"
BATCH_SIZE = 32
SETTINGS = {"use_tf32": 0, "arena_extend_strategy": "kSameAsRequested"}  # or it takes double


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
    graph = Graph((1, 1))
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
    """Like the CPU's network, it takes one image a call, from any number of threads. Those of
    a graph that has a batch axis run together."""

    def __init__(self, graph: bytes, provider: str = PROVIDER) -> None:
        options = _runtime().SessionOptions()
        options.intra_op_num_threads = 1
        self._session = _runtime().InferenceSession(
            graph, options, [(provider, SETTINGS)], enable_fallback=0
        )
        if provider not in self._session.get_providers():
            raise RuntimeError("its CUDA libraries did not load")
        (self._input,) = self._session.get_inputs()
        self._names = [output.name for output in self._session.get_outputs()]
        size = BATCH_SIZE if self._input.shape[0] == BATCH else 1
        self.lanes, self._batcher = max(2 * size, MOST_THREADS), Batcher(self._run, size)

    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        return self._batcher(pixels)

    def _run(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        results = self._session.run(None, {self._input.name: batch})
        return dict(zip(self._names, results, strict=True))


def load(key: str, graph: Callable[[Precision], bytes], trial: Trial | None) -> CudaNetwork:
    def compiled(graph: bytes, precision: Precision) -> CudaNetwork:
        return CudaNetwork(graph if precision == EXACT else halved(graph))

    machine = f"CUDA {_runtime().__version__}"
    if trial and trial.verdict(machine, compiled, ["16-bit"], timed=False) != EXACT:
        return CudaNetwork(cached(f"half {key}", lambda: halved(graph("16-bit"))))
    return CudaNetwork(graph(EXACT))
