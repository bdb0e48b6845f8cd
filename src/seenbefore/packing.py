"""Facts and arrays as one blob: JSON inside safetensors, so that reading it runs no code."""

import json
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

UNREADABLE = (SafetensorError, ValueError, LookupError, TypeError)  # raised by a damaged blob


def pack(facts: dict[str, Any], **arrays: np.ndarray) -> bytes:
    arrays["json"] = np.frombuffer(json.dumps(facts).encode(), np.uint8)
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def unpack(blob: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays = load(blob)
    return json.loads(arrays.pop("json").tobytes()), arrays
