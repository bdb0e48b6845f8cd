"""Open-set image recognition: name a new image from a few examples, or say that it is unknown."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seenbefore.cores import use_threads
from seenbefore.encoders.runtime.devices import use_device
from seenbefore.errors import ImageError, SeenBeforeError

if TYPE_CHECKING:
    from seenbefore.gallery import Gallery
    from seenbefore.index.prefetch import download
    from seenbefore.results import Prediction
    from seenbefore.training.train import train

__all__ = [
    "Gallery",
    "ImageError",
    "Prediction",
    "SeenBeforeError",
    "download",
    "train",
    "use_device",
    "use_threads",
]
_HOMES = {
    "Gallery": "gallery",
    "Prediction": "results",
    "download": "index.prefetch",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` does not wait for NumPy.
    if name not in _HOMES:
        raise AttributeError(f"module 'seenbefore' has no attribute {name!r}")
    return getattr(import_module(f"seenbefore.{_HOMES[name]}"), name)
