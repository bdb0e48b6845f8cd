"""One budget of memory for all the threads that decode."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from PIL import Image

from seenbefore.errors import TooLarge

BUDGET = 1_950 * 10**6  # bytes
# For each pixel at the peak, set from benchmarks/limits.py with room to spare. Most need the
# image and one copy; the others' decoders keep copies of their own.
USUAL_BYTES = 9
BYTES = {"WEBP": 17, "JPEG2000": 25, "AVIF": 15, "HEIF": 12, "TIFF": 12}
COEFFICIENT_BYTES = 2  # of each band of a progressive JPEG, at whatever scale it is decoded

# glibc keeps freed blocks of under 32 MB, Pillow's usual ones among them, for the thread that had
# them. Each thread would then hold on to its largest image.
Image.core.set_block_size(2**30)  # type: ignore[attr-defined]

_changed = threading.Condition()
_taken = 0


def room_for(image: Image.Image, full_pixels: int = 0) -> AbstractContextManager[None]:
    """Waits until the image, which is opened and not yet loaded, fits beside the others. A JPEG
    that is decoded at a smaller scale gives its `full_pixels` too."""
    each, pixels = BYTES.get(image.format or "", USUAL_BYTES), image.width * image.height
    needed = each * pixels
    if needed > BUDGET:
        raise TooLarge(f"too large: over {BUDGET // each // 10**6} megapixels, in this format")
    if image.info.get("progressive"):
        coefficients = COEFFICIENT_BYTES * len(image.getbands()) * full_pixels
        needed = min(BUDGET, max(needed, coefficients + 4 * pixels))
    return _reserved(needed)


@contextmanager
def _reserved(needed: int) -> Iterator[None]:
    global _taken
    with _changed:
        _changed.wait_for(lambda: _taken + needed <= BUDGET)
        _taken += needed
    try:
        yield
    finally:
        with _changed:
            _taken -= needed
            _changed.notify_all()
