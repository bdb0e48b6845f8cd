"""Scale images of more than 8 bits. Sensors often fill only a sliver of the 16-bit range."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from PIL import Image

from seenbefore.arrays import in_blocks

FULL, QUARTER = 2**16 - 1, 2**14
SAMPLE = 2**18  # pixels that the usual range is judged on
RARE = 0.0005  # the share of pixels that may be hot in colour, and the least that make a hole
# In the range of the other values, the gap to one that only marks a hole. Black or white may as
# well be a subject's background, so they must lie far enough off to leave it few shades.
HOLE_GAP, BACKGROUND_GAP = 0.1, 4
STRIP_PIXELS = 2**22  # so that no copy in floats is ever whole

Strips = Callable[[], Iterator[np.ndarray]]


def from_deep_grey(image: Image.Image) -> Image.Image:
    low, high = _grey_range(lambda: _strips(image), image.width * image.height)
    grey, top = Image.new("L", image.size), 0
    for values in _strips(image):
        strip = _scaled(values, low, high)
        if "transparency" in image.info:
            strip[values == image.info["transparency"]] = 255
        grey.paste(Image.fromarray(strip), (0, top))
        top += len(strip)
    return grey


def from_deep_array(array: np.ndarray) -> np.ndarray:
    """From uint16, grey or in colour."""
    if array.ndim == 2:
        return np.asarray(from_deep_grey(Image.fromarray(array)))
    colours = array[..., :3]
    if (bits := _colour_bits(_sample(colours, array.size))) < 16:
        colours = _in_eight_bits(colours, bits)
    else:
        colours = np.hstack(list(np.moveaxis(colours, 2, 0)))  # one stretch for all three
        colours = np.dstack(np.hsplit(from_deep_array(colours), 3))
    return np.dstack([colours, _alpha(array[..., 3])]) if array.shape[2] == 4 else colours


def low_byte_tiles(image: Image.Image) -> list[Any]:
    """Pillow keeps only the high bytes of 16-bit colour. With these tiles in place of the file's
    own, it gives the low ones. Empty for other images; ask before the image is loaded."""
    swapped = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}
    tiles = []
    for tile in getattr(image, "tile", ()):
        mode, *rest = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        bands, _, order = str(mode).partition(";")
        if order not in swapped or bands not in ("RGB", "RGBA", "RGBX", "LA"):
            return []
        low = "ARGB" if bands == "LA" else f"{bands};{swapped[order]}"
        tiles.append(tile._replace(args=(low, *rest) if rest else low))
    return tiles


def is_dim(high: Image.Image) -> bool:
    """Whether these are the high bytes of values of 12 bits or fewer."""
    sample = np.concatenate([_sample(s[..., :3], high.width * high.height) for s in _strips(high)])
    return _colour_bits(sample.astype(np.uint16) << 8) < 16


def restore_colour(high: Image.Image, low: Image.Image, grey: bool) -> None:
    """Rewrite `high` from both bytes. Of a `grey` image, `low` has them in its first band."""

    def joined() -> Iterator[np.ndarray]:
        for ours, theirs in zip(_strips(high), _strips(low), strict=True):
            yield (ours.astype(np.uint16) << 8) | (theirs[..., [0, 0, 0, 2]] if grey else theirs)

    samples = [_sample(strip[..., :3], high.width * high.height) for strip in joined()]
    bits, top = _colour_bits(np.concatenate(samples)), 0
    shallow_alpha = high.mode == "RGBA" and not any(high.getchannel("A").histogram()[16:])
    for strip in joined():
        pixels = _in_eight_bits(strip, bits)
        if high.mode == "RGBA" and not shallow_alpha:
            pixels[..., 3] = strip[..., 3] >> 8
        high.paste(Image.fromarray(pixels), (0, top))
        top += len(strip)


def _alpha(values: np.ndarray) -> np.ndarray:
    return _in_eight_bits(values, _colour_bits(_sample(values, values.size)))


def _colour_bits(sample: np.ndarray) -> int:
    """The depth that the values seem to have. A stretch would change their colours, and 14 bits
    cannot be told from a dark photo."""
    top = np.quantile(sample, 1 - RARE, method="lower") if sample.size > 64 else sample.max()
    return next(bits for bits in (8, 10, 12, 16) if top < 2**bits)


def _in_eight_bits(values: np.ndarray, bits: int) -> np.ndarray:
    return _scaled(np.arange(FULL + 1), 0, 2**bits - 1)[values]


def _grey_range(strips: Strips, pixels: int) -> tuple[float, float]:
    """Black and white. Viewers stretch a sliver to both, and pass over values far outside it."""
    holes = [np.inf, -np.inf, *_holes(np.concatenate([_sample(s, pixels) for s in strips()]))]

    def measured() -> Iterator[np.ndarray]:
        return (np.where(np.isin(strip, holes), np.nan, strip) for strip in strips())

    # A hot or dead pixel, row or column fills no block of 2x2, and the smallest subject does.
    low = _ends(in_blocks(strip, np.maximum) for strip in measured())[0]
    high = _ends(in_blocks(strip, np.minimum) for strip in measured())[1]
    reach = (high - low) / 2 if high > low else np.inf
    low, high = _ends(s[(s >= low - reach) & (s <= high + reach)] for s in measured())
    unstretched = low >= 0 and high <= FULL and (high - low >= QUARTER or high == low)
    return (0, FULL) if unstretched else (low, high)


def _holes(sample: np.ndarray) -> list[float]:
    """No-data values: each is common, and lies far from all the others."""
    sample, holes = sample[np.isfinite(sample)].astype(float), list[float]()
    while len(levels := np.unique(sample)) > 2:
        inner = sample[(sample > levels[0]) & (sample < levels[-1])]
        low, high = np.quantile(inner, [RARE, 1 - RARE], method="nearest")
        found = [
            end
            for end, gap in ((levels[0], low - levels[0]), (levels[-1], levels[-1] - high))
            if gap > (BACKGROUND_GAP if 0 <= end <= FULL else HOLE_GAP) * (high - low) > 0
            and (sample == end).mean() > RARE
        ]
        if not found:
            break
        sample, holes = sample[~np.isin(sample, found)], holes + found
    return holes


def _ends(parts: Iterator[np.ndarray]) -> tuple[float, float]:
    """The least and the greatest number."""
    ends = [pick.reduce(p, axis=None) for p in parts if p.size for pick in (np.fmin, np.fmax)]
    numbers = [float(end) for end in ends if not np.isnan(end)] or [0.0]
    return min(numbers), max(numbers)


def _scaled(values: np.ndarray, low: float, high: float) -> np.ndarray:
    within = np.nan_to_num(values.astype(np.float32), nan=low).clip(low, high)
    return np.rint((within - low) * (255 / (high - low or 1))).astype(np.uint8)


def _sample(values: np.ndarray, pixels: int) -> np.ndarray:
    """Of a strip of an image with that many pixels."""
    step = int((pixels / SAMPLE) ** 0.5) + 1
    return values[::step, ::step].ravel()


def _strips(image: Image.Image) -> Iterator[np.ndarray]:
    rows = max(1, STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        yield np.asarray(image.crop((0, top, image.width, min(image.height, top + rows))))
