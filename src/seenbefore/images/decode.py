"""Decode an image as a viewer shows it: upright, in sRGB, with transparency on white."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from seenbefore.errors import ImageError, TooLarge
from seenbefore.images.find import Box, Found

REDUCED_SIDE = 448
THUMBNAIL_SIDE = 240
OVERSHOOT = 0.5  # resampling leaves floats a little outside their range
# Pillow reads more, but hands some formats to outside programs (EPS to Ghostscript).
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM")
LOSSLESS_PIXELS = 128 * 128  # enlarging so small an image would enlarge JPEG's blocks too

pi_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `most_pixels` rules


def decode(found: Found, exact: bool = False) -> Image.Image:
    """An RGB image without metadata, no larger than REDUCED_SIDE.

    A large JPEG is decoded at a fraction of its size, several times faster, unless `exact` asks
    for the very pixels that the same picture would give as an array.
    """
    with _errors(found.most_pixels):
        content = found.content
        if isinstance(content, np.ndarray):
            return _as_shown(_from_array(content), found)
        if isinstance(content, Image.Image):
            return _as_shown(content, found)
        with _open(content) as image:
            _check_size(image, found.most_pixels)
            if not exact:
                left, top, right, bottom = found.box or (0, 0, 1, 1)
                # Before the image is turned upright, either side may be the box's longer one.
                longest = max(right - left, bottom - top) * (min if found.box else max)(image.size)
                scale = min(1, REDUCED_SIDE / max(1, longest))
                image.draft(
                    None, (max(1, int(image.width * scale)), max(1, int(image.height * scale)))
                )
            return _as_shown(image, found)


def full_size(path: Path) -> tuple[int, int]:
    """The width and height that a viewer shows."""
    with _errors(Found.most_pixels), _open(path) as image:
        # Pillow's TIFF reader gives the upright size itself.
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        return image.size[::-1] if turned and image.format != "TIFF" else image.size


@contextmanager
def _errors(most_pixels: int) -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except UnidentifiedImageError:
        raise ImageError("not an image, or in a format that cannot be read") from None
    except Image.DecompressionBombError:
        raise TooLarge(f"too large: over {most_pixels // 10**6} megapixels") from None
    except MemoryError:
        raise TooLarge("too large for the memory that is free") from None
    except Exception as error:  # decoders raise many kinds on damaged files
        raise ImageError(getattr(error, "strerror", None) or f"damaged image: {error}") from error


def media_type(file: bytes) -> str:
    """Of what `encode` or `thumbnail` gave."""
    return "image/png" if file.startswith(b"\x89PNG") else "image/jpeg"


def encode(image: Image.Image) -> bytes:
    """The file that a gallery keeps of a decoded image."""
    file = io.BytesIO()
    lossless = image.width * image.height <= LOSSLESS_PIXELS
    image.save(file, "PNG" if lossless else "JPEG", quality=95, subsampling=0)
    return file.getvalue()


def thumbnail(image: Image.Image) -> bytes:
    """A small JPEG, to show."""
    file = io.BytesIO()
    ImageOps.contain(image, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)).save(file, "JPEG", quality=80)
    return file.getvalue()


def _open(content: Path | bytes) -> Image.Image:
    if isinstance(content, Path) and content.is_dir():
        next(content.iterdir(), None)  # raises why it could not be listed
    if not (content.stat().st_size if isinstance(content, Path) else content):
        raise ImageError("the file is empty")
    return Image.open(content if isinstance(content, Path) else io.BytesIO(content), "r", FORMATS)


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (3, 4)):
        raise ImageError(f"an array must be height x width x 1, 3 or 4, not {array.shape}")
    if not array.size:
        raise ImageError("the array is empty")
    if array.dtype == np.uint16:
        array = _eight_bit(array)
    elif array.dtype != np.uint8:
        if not (array.min() >= -OVERSHOOT and array.max() <= 255 + OVERSHOOT):
            raise ImageError("an array's values must be from 0 to 255, or floats from 0 to 1")
        fractions = array.dtype.kind in "fb" and array.max() <= 1 + OVERSHOOT
        array = np.rint(array * (255 if fractions else 1)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(array)


def _check_size(image: Image.Image, most_pixels: int) -> None:
    if image.width * image.height > most_pixels:
        raise Image.DecompressionBombError
    if not image.width or not image.height:
        raise ImageError("the image has no pixels")


def _cropped(image: Image.Image, box: Box) -> Image.Image:
    left, top, right, bottom = np.rint(np.multiply(box, image.size * 2)).tolist()
    if left == right or top == bottom:
        raise ImageError("the box is empty, or outside the image")
    return image.crop((left, top, right, bottom))


def _as_shown(image: Image.Image, found: Found) -> Image.Image:
    _check_size(image, found.most_pixels)
    _widen_transparent_grey(image)
    ImageOps.exif_transpose(image, in_place=True)
    if found.box:
        image = _cropped(image, found.box)
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _from_deep_grey(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    size = _reduced_size(image)
    image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    if image.mode == "RGBA":
        image, alpha = image.convert("RGB"), image.getchannel("A")
    shown = Image.new("RGB", size, "white")
    shown.paste(_to_srgb(image, profile), mask=alpha)
    return shown


def _reduced_size(image: Image.Image) -> tuple[int, int]:
    scale = min(1, REDUCED_SIDE / max(image.size))
    return max(1, round(image.width * scale)), max(1, round(image.height * scale))


def _widen_transparent_grey(image: Image.Image) -> None:
    """Pillow scales 2- and 4-bit grey pixels to 8 bits, but not the value that is transparent."""
    for tile in getattr(image, "tile", ()):
        if "transparency" in image.info and tile.args in ("L;2", "L;4"):
            image.info["transparency"] *= 85 if tile.args == "L;2" else 17


def _from_deep_grey(image: Image.Image) -> Image.Image:
    values = np.nan_to_num(np.asarray(image), posinf=0, neginf=0)
    grey = _eight_bit(values)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _eight_bit(values: np.ndarray) -> np.ndarray:
    """Sensors often fill a sliver of the 16-bit range; viewers stretch that to black and white."""
    low, high = float(values.min()), float(values.max())
    if low >= 0 and high < 2**16 and (high - low >= 2**14 or high == low):
        low, high = 0, 2**16 - 1
    scaled = (values.astype(np.float32) - low) * (255 / (high - low or 1))
    return np.rint(scaled).astype(np.uint8)


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        try:
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), srgb, outputMode="RGB"
            )
            return converted or image
        except ImageCms.PyCMSError:
            pass  # viewers ignore a profile that is damaged or does not fit the image
    return image
