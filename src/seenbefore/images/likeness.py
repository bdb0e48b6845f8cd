"""Recognise the same picture, and nearly the same picture."""

import hashlib

import numpy as np
from PIL import Image

SKETCH_SIDE = 24
NEAR_DUPLICATE = 0.98  # correlation of two sketches
SAME_EMBEDDING = 0.93  # cosine; a fixed camera takes many different pictures with one sketch


def digest(image: Image.Image) -> bytes:
    """Equal for equal pixels, whatever file or object they came from."""
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()


def sketch(image: Image.Image) -> bytes:
    """A tiny grey copy that survives resizing and recompression."""
    return image.convert("L").resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BOX).tobytes()


def sketch_vectors(sketches: list[bytes]) -> np.ndarray:
    """(images, SKETCH_SIDE**2), whose dot products are correlations."""
    greys = np.frombuffer(b"".join(sketches), np.uint8).reshape(-1, SKETCH_SIDE**2)
    centred = greys - greys.mean(axis=1, keepdims=True, dtype=np.float32)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-6)
