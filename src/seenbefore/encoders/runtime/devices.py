"""Which processor runs the encoders. The choice is the process's, as its GPU is."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING

from seenbefore.cores import core_limit
from seenbefore.errors import SeenBeforeError
from seenbefore.options import DEVICES

if TYPE_CHECKING:
    from seenbefore.encoders.runtime.trial import Precision, Trial
    from seenbefore.encoders.spec import Runnable

KEPT_NETWORKS = 6  # so that a change of the gallery does not load them again

_wanted = "auto"
_loaded: "OrderedDict[tuple[str, str, int | None], Runnable]" = OrderedDict()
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


def device() -> str:
    """The one that graphs are loaded on now."""
    from seenbefore.encoders.runtime import cuda

    return "cuda" if _wanted != "cpu" and not cuda.missing() else "cpu"


def load(
    key: str, graph: "Callable[[Precision], bytes]", trial: "Trial | None" = None
) -> "Runnable":
    """`graph` runs only if `key` is new to this machine. With no `trial` it keeps to 32 bits."""
    from seenbefore.encoders.runtime import cpu, cuda

    with _lock:
        runtime = cuda if device() == "cuda" else cpu
        place = key, runtime.__name__, core_limit()
        _loaded[place] = network = _loaded.pop(place, None) or runtime.load(key, graph, trial)
        while len(_loaded) > KEPT_NETWORKS:
            _loaded.popitem(last=False)
        return network
