"""Run ONNX graphs on the CPU with OpenVINO."""

import io
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from seenbefore.cores import core_limit
from seenbefore.encoders.graphs.builder import FLOAT, PIXELS, Graph
from seenbefore.encoders.runtime.cache import cached
from seenbefore.encoders.runtime.trial import EXACT, Precision, Trial

DEVICE = "CPU"

# OpenVINO's binding gives up the GIL while it sets up a C++ static on the first `Tensor.data`.
# A second thread that arrives just then waits for the static, holding the GIL: a deadlock.
_binding_lock = threading.Lock()


@cache
def _core() -> Any:
    # OpenVINO reports each import unless its telemetry package seems to be missing.
    hidden = "openvino_telemetry" not in sys.modules
    if hidden:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if hidden:
            del sys.modules["openvino_telemetry"]
    return openvino.Core()


def machine() -> str:
    """Names everything that a compiled graph, or its rounding, depends on."""
    core = _core()
    properties = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    build = core.get_versions(DEVICE)[DEVICE].build_number
    held = [os.environ.get(name) for name in ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA")]
    return repr([build, held, *(core.get_property(DEVICE, name) for name in properties)])


def precisions() -> tuple[Precision, ...]:
    """Those that the CPU offers beside 32 bits."""
    return ("int8",) if _usual_type() == "f32" else ("int8", "16-bit")


def _usual_type() -> str:
    """bf16 on x86 where there is hardware for it, and f16 on ARM."""
    if os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper().startswith("AVX2"):
        return "f32"  # OpenVINO would ask for kernels that it may not use
    return _core().get_property(DEVICE, "INFERENCE_PRECISION_HINT").get_type_name()


@cache
def largest_int8_weight() -> int:
    """Without VNNI, x86 adds two products in 16 bits, which only weights of 7 bits always fit."""
    width, graph = 64, Graph((64, 64), FLOAT)
    whole, steps = np.full((width, width), 127), np.full(width, 1 / 127 / width)
    graph.output("mean", graph.int8_product(PIXELS, 1.0, np.uint8(0), whole, steps, 0 * steps))
    means = Network.compile(graph.serialise(), exact=True)(np.full((64, width), 255.0))["mean"]
    return 127 if means.min() > 250 else 63


class Network:
    """A compiled graph. Any number of threads may call it, each with one image, so that an
    image's vectors never depend on other images."""

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self._names = [output.names for output in compiled.outputs]  # an output may have several
        self._idle: list[Any] = []
        self.lanes: int = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")

    @classmethod
    def compile(cls, graph: bytes, exact: bool = False) -> "Network":
        """`exact` keeps to float32 where the CPU would use 16 bits."""
        model = _core().read_model(graph)
        if (shape := model.input().partial_shape)[0].is_dynamic:
            model.reshape([1, *list(shape)[1:]])
        return cls(_core().compile_model(model, DEVICE, _settings(exact)))

    @classmethod
    def load(cls, key: str, build: Callable[[], bytes], exact: bool = False) -> "Network":
        """As `compile`, but `build` runs only the first time that a machine sees `key`."""

        def export() -> bytes:
            file = io.BytesIO()
            cls.compile(build(), exact)._compiled.export_model(file)
            return file.getvalue()

        blob = cached(f"{machine()} {core_limit()} {key} {exact}", export)
        return cls(_core().import_model(io.BytesIO(blob), DEVICE, _settings(exact)))

    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """From uint8 (height, width, 3) to each output, without its batch axis of 1."""
        with _binding_lock:
            request = self._idle.pop() if self._idle else self._compiled.create_infer_request()
            request.get_input_tensor().data[0] = pixels
            request.start_async()
        request.wait()
        with _binding_lock:
            results = [tensor.data[0].copy() for tensor in request.output_tensors]
            self._idle.append(request)
        return {n: value for names, value in zip(self._names, results, strict=True) for n in names}


def load(key: str, graph: Callable[[Precision], bytes], trial: Trial | None) -> Network:
    def compiled(graph: bytes, precision: Precision) -> Network:
        return Network.compile(graph, precision == EXACT)

    precision = trial.verdict(machine(), compiled, precisions()) if trial else EXACT
    return Network.load(f"{key} {precision}", lambda: graph(precision), precision == EXACT)


def _settings(exact: bool) -> dict[str, Any]:
    # Pinned threads would pile several networks, or processes, onto the same cores.
    settings: dict[str, Any] = {"PERFORMANCE_HINT": "THROUGHPUT", "ENABLE_CPU_PINNING": False}
    if most := core_limit():
        settings["INFERENCE_NUM_THREADS"] = most
    return settings | {"INFERENCE_PRECISION_HINT": "f32" if exact else _usual_type()}
