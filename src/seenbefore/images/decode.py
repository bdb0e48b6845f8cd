"""Decode an image as a viewer shows it: upright, in sRGB, with transparency on white."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps, UnidentifiedImageError

from seenbefore.errors import ImageError, TooLarge
from seenbefore.files import open_input
from seenbefore.images import depth, jpeg
from seenbefore.images.memory import room_for

Content = Path | bytes | Image.Image | np.ndarray
Box = tuple[float, float, float, float]  # left, top, right, bottom

TAKEN = "taken"  # the key of a decoded image's capture time, in its `info`
MAX_PIXELS = 160_000_000
REDUCED_SIDE = 448
THUMBNAIL_SIDE = 240
OVERSHOOT = 0.5  # resampling leaves floats a little outside their range
# Pillow reads more, but hands some formats to outside programs (EPS to Ghostscript).
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM")
LOSSLESS_PIXELS = 128 * 128  # enlarging so small an image would enlarge JPEG's blocks too
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM, 5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270, 7: Image.Transpose.TRANSVERSE, 8: Image.Transpose.ROTATE_90,
}  # fmt: skip

pillow_heif.register_heif_opener(thumbnails=False)  # or `draft` would decode one of those
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `most_pixels` rules
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")  # about odd EXIF tags


def decode(
    content: Content,
    box: Box | None = None,
    exact: bool = False,
    most_pixels: int = MAX_PIXELS,
    side: float = REDUCED_SIDE,
) -> Image.Image:
    """An RGB image with no metadata but TAKEN, and no longer than `side`. `box` is the part to
    keep, in fractions of the upright image.

    A large JPEG is decoded at a fraction of its size, several times faster, unless `exact` asks
    for the very pixels that the same picture would give as an array.
    """
    with _errors(most_pixels):
        if isinstance(content, np.ndarray | Image.Image):
            image = _from_array(content) if isinstance(content, np.ndarray) else content
            _check_size(image, most_pixels)
            with room_for(image):
                return _as_shown([image], box, side)
        with _file(content) as file:
            try:
                return _from_file(file, box, most_pixels, exact, side)
            except OSError as error:
                if "truncated" not in str(error) or not jpeg.is_jpeg(file):
                    raise
            return _from_file(
                io.BytesIO(file.read() + jpeg.END), box, most_pixels, exact, side, cut_short=True
            )


class Header(NamedTuple):
    size: tuple[int, int]  # the width and height that a viewer shows
    taken: float | None  # the capture time


def header(content: Path | bytes) -> Header:
    with _errors(MAX_PIXELS), _file(content) as file:
        image = _open(file)
        # Pillow's TIFF reader gives the upright size itself. A PNG is loaded for its orientation.
        with room_for(image):
            turned = image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8)
            size, taken = image.size, _capture_time(image)
            del image
        return Header(size[::-1] if turned else size, taken)


def full_size(content: Content) -> tuple[int, int]:
    """The width and height that a viewer shows."""
    if isinstance(content, Path | bytes):
        return header(content).size
    with _errors(MAX_PIXELS):
        if isinstance(content, np.ndarray):
            return content.shape[1], content.shape[0]
        return content.size[::-1] if _orientation(content) in (5, 6, 7, 8) else content.size


def _from_file(
    file: BinaryIO,
    box: Box | None,
    most_pixels: int,
    exact: bool,
    side: float,
    cut_short: bool = False,
) -> Image.Image:
    image = _open(file)
    _check_size(image, most_pixels)
    width, height = image.size
    if not exact:
        left, top, right, bottom = box or (0, 0, 1, 1)
        # Before the image is turned upright, either side may be the box's longer one.
        longest = max(right - left, bottom - top) * (min if box else max)(image.size)
        scale = min(1, side / max(1, longest))
        image.draft(None, (max(1, int(width * scale)), max(1, int(height * scale))))
    with room_for(image, width * height):
        low_tiles = depth.low_byte_tiles(image)
        image.load()
        if cut_short:
            file.seek(0)
            if jpeg.lost_much(file.read(), image, image.height / height):
                raise ImageError("damaged image: cut short, and much is missing")
        if low_tiles and depth.is_dim(image):
            low = _open(file)
            low.tile = low_tiles
            depth.restore_colour(image, low, grey=low_tiles[0].args == "ARGB")
            del low
        handed_over: list[Image.Image] = [image]
        del image
        return _as_shown(handed_over, box, side)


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


def thumbnail(image: Image.Image, side: int = THUMBNAIL_SIDE) -> bytes:
    """A JPEG to show."""
    file = io.BytesIO()
    ImageOps.contain(image, (side, side)).save(file, "JPEG", quality=80)
    return file.getvalue()


def _file(content: Path | bytes) -> BinaryIO:
    if isinstance(content, Path) and content.is_dir():
        next(content.iterdir(), None)  # raises why it could not be listed
    return open_input(content) if isinstance(content, Path) else io.BytesIO(content)


def _open(file: BinaryIO) -> ImageFile.ImageFile:
    file.seek(0)
    if not file.read(1):
        raise ImageError("the file is empty")
    try:
        return Image.open(file, "r", FORMATS)
    except UnidentifiedImageError:
        if not jpeg.is_jpeg(file):
            raise
        return jpeg.open_with_odd_exif(file.read())


def _orientation(image: Image.Image) -> int:
    """Only this tag is read, so a fault in another one costs nothing."""
    with suppress(SyntaxError, ValueError, TypeError, LookupError, struct.error):
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _capture_time(image: Image.Image) -> float | None:
    """In seconds, by the camera's own clock."""
    with suppress(SyntaxError, ValueError, TypeError, LookupError, OSError, struct.error):
        text = image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(text[:19] + "Z", "%Y:%m:%d %H:%M:%S%z").timestamp()
    return None


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (3, 4)):
        raise ImageError(f"an array must be height x width x 1, 3 or 4, not {array.shape}")
    if not array.size:
        raise ImageError("the array is empty")
    if array.dtype == np.uint16:
        array = depth.from_deep_array(array)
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


def _as_shown(handed_over: list[Image.Image], box: Box | None, side: float) -> Image.Image:
    """It takes the image out of the list, so that each step frees what the one before made."""
    image = handed_over.pop()
    image.load()
    taken = _capture_time(image)
    if (turn := TURNS.get(_orientation(image))) is not None:
        image = image.transpose(turn)
    if box:
        image = _cropped(image, box)
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = depth.from_deep_grey(image)
    alpha = None
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    size = _reduced_size(image, side)
    image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    if image.mode == "RGBA":
        image, alpha = image.convert("RGB"), image.getchannel("A")
    shown = Image.new("RGB", size, "white")
    shown.paste(_to_srgb(image, profile), mask=alpha)
    shown.info[TAKEN] = taken
    return shown


def _reduced_size(image: Image.Image, side: float) -> tuple[int, int]:
    scale = min(1, side / max(image.size))
    return max(1, round(image.width * scale)), max(1, round(image.height * scale))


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
