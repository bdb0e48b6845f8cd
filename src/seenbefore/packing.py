"""Facts and arrays as one blob: JSON inside safetensors, so that reading it runs no code."""

import json
import zlib
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

SEAL_BYTES = 4
UNREADABLE = (SafetensorError, ValueError, LookupError, TypeError)  # raised by a damaged blob


def pack(facts: dict[str, Any], **arrays: np.ndarray) -> bytes:
    arrays["json"] = np.frombuffer(json.dumps(facts).encode(), np.uint8)
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def unpack(blob: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays = load(blob)
    return json.loads(arrays.pop("json").tobytes()), arrays


def seal(key: bytes, content: bytes) -> bytes:
    """SEAL_BYTES that show whether a cache's entry is whole, and is the one for that key."""
    return zlib.crc32(content, zlib.crc32(key)).to_bytes(SEAL_BYTES)
