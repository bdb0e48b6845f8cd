"""Read JPEGs that viewers show and Pillow refuses: with odd EXIF, or without their last bytes."""

import io
import re
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

START, END = b"\xff\xd8", b"\xff\xd9"
MOST_LOST = 0.05  # of the rows; the last row of blocks may always be lost
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # a marker that a length follows
_SCAN = 0xDA


def is_jpeg(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(len(START))
    file.seek(0)
    return start == START


def open_with_odd_exif(content: bytes) -> JpegImageFile:
    """Pillow reads the resolution while it opens a file, and gives up if that tag is mistyped."""
    exif, hidden = b"Exif\0\0", b"Hide\0\0"
    image = Image.open(io.BytesIO(content.replace(exif, hidden, 1)), "r", ["JPEG"])
    assert isinstance(image, JpegImageFile)
    for _, segment in image.applist:
        if segment.startswith(hidden):
            image.info["exif"] = exif + segment.removeprefix(hidden)
    return image


def lost_much(content: bytes, image: Image.Image, scale: float) -> bool:
    """`image` is the `content` with an end marker put after it, decoded at that scale. libjpeg
    then decodes what there is, and fills the rest with grey."""
    if _finished_coefficients(content) < 64 * len(image.getbands()):
        return True
    # The blocks are up to 16 rows high, and colour bleeds a row into the grey.
    allowed = int(max(MOST_LOST * image.height, 16 * scale)) + 1
    rows = min(allowed, image.height // 2 + 1)
    tail = np.asarray(image.crop((0, image.height - rows, image.width, image.height)), np.int16)
    return bool(np.abs(tail - 128).max() <= 1)


def _finished_coefficients(content: bytes) -> int:
    """A progressive file has the whole picture early, but blurred: its last scan must be there."""
    finished, place = 0, 2
    while marker := _SEGMENT.search(content, place):
        start = marker.end()
        place = start + max(2, int.from_bytes(content[start : start + 2]))
        if marker[0][1] == _SCAN and start + 6 <= place <= len(content):
            first, last, bits = content[place - 3 : place]
            if not bits & 0x0F:
                finished += content[start + 2] * (last - first + 1)
    return finished
