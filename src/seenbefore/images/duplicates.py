"""Recognise the same picture, and nearly the same picture."""

import hashlib

import numpy as np
from PIL import Image

FINGERPRINT_SIDE = 24
NEAR_DUPLICATE = 0.98  # correlation of two sketches
SAME_EMBEDDING = 0.93  # cosine; a fixed camera takes many different pictures with one sketch
MINIATURE_SIDE = 48
RECOMPRESSION = 8  # grey levels
SHIFT = 0.2  # of a cell; a JPEG that is decoded at a smaller scale moves by up to a pixel


def digest(image: Image.Image) -> bytes:
    """Equal for equal pixels, whatever file or object they came from."""
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()


def fingerprint(image: Image.Image) -> bytes:
    """A tiny grey copy that survives resizing and recompression."""
    return (
        image.convert("L")
        .resize((FINGERPRINT_SIDE, FINGERPRINT_SIDE), Image.Resampling.BOX)
        .tobytes()
    )


def miniature(image: Image.Image) -> np.ndarray:
    """(MINIATURE_SIDE, MINIATURE_SIDE, 3), for `same_pictures`."""
    size = MINIATURE_SIDE, MINIATURE_SIDE
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR), np.int16)


def same_pictures(one: np.ndarray, others: np.ndarray) -> list[int]:
    """The rows of those miniatures that differ from `one` only as copies do. A small subject on a
    fixed camera's background leaves the sketch alike, but changes some cell by far more."""
    allowed = RECOMPRESSION + SHIFT * np.abs(np.gradient(one, axis=(0, 1))).sum(axis=0)
    few = np.s_[..., ::16, ::16, :]  # cells that rule out nearly all others
    likely = np.flatnonzero((np.abs(others[few] - one[few]) <= allowed[few]).all(axis=(1, 2, 3)))
    return [row for row in likely.tolist() if (np.abs(others[row] - one) <= allowed).all()]


def fingerprint_vectors(fingerprints: list[bytes]) -> np.ndarray:
    """(images, SKETCH_SIDE**2), whose dot products are correlations."""
    greys = np.frombuffer(b"".join(fingerprints), np.uint8).reshape(-1, FINGERPRINT_SIDE**2)
    centred = greys - greys.mean(axis=1, keepdims=True, dtype=np.float32)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-6)
