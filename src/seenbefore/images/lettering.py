"""Write names in any script onto a picture."""

from contextlib import suppress
from functools import cache

from PIL import Image, ImageDraw, ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont
# Pillow's own font has little beyond ASCII. These come with Linux, macOS or Windows.
SYSTEM_FONTS = (
    "DejaVuSans.ttf", "NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "segoeui.ttf", "msyh.ttc",
)  # fmt: skip
KNOWN, UNKNOWN = "#16794c", "#b42318"  # the colours of answers
_IN_NO_FONT = "\uffff"


def write(
    image: Image.Image, corner: tuple[int, int], text: str, room: int, size: int, colour: str
) -> None:
    """On one line of at most `room` pixels."""
    font, text = _legible(" ".join(text.split()), size)
    while font.getlength(text) > room and len(text) > 4:
        text = text[: min(len(text) - 4, int(len(text) * room / font.getlength(text)))] + "..."
    ImageDraw.Draw(image).text(corner, text, colour, font)


def width_of(text: str, size: int) -> int:
    font, text = _legible(text, size)
    return round(font.getlength(text))


def _legible(text: str, size: int) -> tuple[Font, str]:
    """The font that has the most of the text. What it lacks is spelt as escapes, not as boxes."""
    if text.isascii():
        return _own_font(size), text

    def spelt(font: Font) -> str:
        box = bytes(font.getmask(_IN_NO_FONT))
        return "".join(
            c if c.isascii() or bytes(font.getmask(c)) != box else ascii(c)[1:-1] for c in text
        )

    fonts = (_own_font(size), *_system_fonts(size))
    return min(((font, spelt(font)) for font in fonts), key=lambda choice: len(choice[1]))


_own_font = cache(ImageFont.load_default)


@cache
def _system_fonts(size: int) -> list[Font]:
    found: list[Font] = []
    for name in SYSTEM_FONTS:
        with suppress(OSError):
            found.append(ImageFont.truetype(name, size))
    return found
