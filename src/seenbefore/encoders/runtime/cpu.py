"""Run ONNX graphs on the CPU with OpenVINO."""

import io
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from seenbefore.encoders.runtime.cache import cached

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
    return repr([build, *(core.get_property(DEVICE, name) for name in properties)])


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
        core = _core()
        return cls(core.compile_model(core.read_model(graph), DEVICE, _settings(exact)))

    @classmethod
    def load(cls, key: str, build: Callable[[], bytes], exact: bool = False) -> "Network":
        """As `compile`, but `build` runs only the first time that a machine sees `key`."""

        def export() -> bytes:
            file = io.BytesIO()
            cls.compile(build(), exact)._compiled.export_model(file)
            return file.getvalue()

        blob = cached(f"{machine()} {key} {exact}", export)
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


def _settings(exact: bool) -> dict[str, Any]:
    # Pinned threads would pile several networks, or processes, onto the same cores.
    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "ENABLE_CPU_PINNING": False}
    return settings | ({"INFERENCE_PRECISION_HINT": "f32"} if exact else {})
