"""Which processor runs the encoders. The choice is the process's, as its GPU is."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING

from seenbefore.errors import SeenBeforeError
from seenbefore.options import DEVICES

if TYPE_CHECKING:
    from seenbefore.encoders.spec import Runnable

KEPT_NETWORKS = 6  # so that a change of the gallery does not load them again

_wanted = "auto"
_loaded: "OrderedDict[tuple[str, bool], Runnable]" = OrderedDict()
_lock = threading.RLock()


def use_device(name: str) -> None:
    """`auto` takes a CUDA GPU if there is one. It counts for galleries that are opened later."""
    global _wanted
    if name not in DEVICES:
        raise SeenBeforeError(f"there is no device {name!r}; use {', '.join(DEVICES)}")
    if name == "cuda":
        from seenbefore.encoders.runtime import cuda

        if cause := cuda.missing():
            raise SeenBeforeError(f"cannot run on CUDA: {cause}")
    _wanted = name


def load(
    key: str,
    graph: Callable[[], bytes],
    exact: bool = False,
    for_cpu: Callable[[], bytes] | None = None,
) -> "Runnable":
    """`graph` builds it in float, and runs only if `key` is new to this machine. `exact` keeps to
    32 bits where 16 would be used."""
    from seenbefore.encoders.runtime import cuda
    from seenbefore.encoders.runtime.cache import cached
    from seenbefore.encoders.runtime.cpu import Network

    with _lock:
        on_gpu = _wanted != "cpu" and not cuda.missing()
        network = _loaded.pop((key, on_gpu), None)
        if network is None and on_gpu:
            halved = graph() if exact else cached(f"half {key}", lambda: cuda.halved(graph()))
            network = cuda.CudaNetwork(halved)
        _loaded[key, on_gpu] = network = network or Network.load(key, for_cpu or graph, exact)
        while len(_loaded) > KEPT_NETWORKS:
            _loaded.popitem(last=False)
        return network
