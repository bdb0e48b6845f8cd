"""Recognise the same picture, and nearly the same picture."""

import hashlib

import numpy as np
from PIL import Image

from seenbefore import priors

FINGERPRINT_SIDE = 24
MINIATURE_SIDE, COARSE_SIDE = 48, 12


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
    fixed camera's background leaves the fingerprint alike, but changes some cell far more."""
    allowed = priors.RECOMPRESSION + priors.DECODING_SHIFT * np.abs(
        np.gradient(one, axis=(0, 1))
    ).sum(axis=0)
    few = np.s_[..., ::16, ::16, :]  # cells that rule out nearly all others
    likely = np.flatnonzero((np.abs(others[few] - one[few]) <= allowed[few]).all(axis=(1, 2, 3)))
    return [row for row in likely.tolist() if (np.abs(others[row] - one) <= allowed).all()]


def is_resized_copy(one: Image.Image, other: Image.Image) -> bool:
    """Coarser than `same_pictures`, so that any way of shrinking passes."""
    size = COARSE_SIDE, COARSE_SIDE
    a, b = (np.asarray(each.resize(size, Image.Resampling.BILINEAR), int) for each in (one, other))
    return bool(np.abs(a - b).max() <= priors.RECOMPRESSION)


def fingerprint_vectors(fingerprints: list[bytes]) -> np.ndarray:
    """(images, FINGERPRINT_SIDE**2), whose dot products are correlations."""
    greys = np.frombuffer(b"".join(fingerprints), np.uint8).reshape(-1, FINGERPRINT_SIDE**2)
    centred = greys - greys.mean(axis=1, keepdims=True, dtype=np.float32)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-6)
