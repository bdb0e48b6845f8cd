import io
import itertools
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from drawn import NAMES, plates
from PIL import Image, ImageCms

from seenbefore import ImageError
from seenbefore.images.decode import decode
from seenbefore.inputs.stream import ItemStream

PLATE = plates(0, 1)[0]


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def seen(content):
    return np.asarray(decode(content)).astype(int)


def png(width, height, depth, colour=0, **chunks):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in [(b"IHDR", header), *((k.encode(), v) for k, v in chunks.items())]
    )


@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "JPEG2000", "HEIF"]
)
def test_formats(kind):
    assert np.abs(seen(saved(PLATE, kind)) - PLATE).mean() < 6


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (4, "FLIP_TOP_BOTTOM"), (5, "TRANSPOSE"),
     (6, "ROTATE_90"), (7, "TRANSVERSE"), (8, "ROTATE_270")],
)  # fmt: skip
def test_images_are_turned_upright(kind, orientation, stored):
    exif = Image.Exif()
    exif[274] = orientation
    file = saved(PLATE.transpose(Image.Transpose[stored]), kind, exif=exif)
    assert np.abs(seen(file) - PLATE).mean() < 6
    assert np.abs(seen(Image.open(io.BytesIO(file)).copy()) - PLATE).mean() < 6


@pytest.mark.parametrize(("low", "high", "kind"), [(0, 65535, "PNG"), (291, 694, "TIFF")])
def test_deep_grey_spans_black_to_white(low, high, kind):
    ramp = np.linspace(low, high, 256).astype(np.uint16)[None]
    assert np.abs(seen(saved(Image.fromarray(ramp), kind))[0, :, 0] - np.arange(256)).max() <= 1


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "I;16", "CMYK"])
@pytest.mark.parametrize("orientation", [3, 5, 6, 8])
def test_a_tiff_is_the_same_by_every_route(tmp_path, mode, orientation):
    exif, path = Image.Exif(), tmp_path / "turned.tif"
    exif[274] = orientation
    PLATE.convert("L" if mode == "I;16" else "RGB").convert(mode).save(path, exif=exif)
    with Image.open(path) as opened:
        (image,) = ItemStream(opened)
    assert (seen(path) == seen(path.read_bytes())).all()
    assert (seen(image.content) == seen(path)).all()


def test_heic_is_read_upright_by_a_libheif_without_the_known_overflow(gallery, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    PLATE.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.heic", exif=exif.tobytes())
    assert np.abs(seen(tmp_path / "a.heic") - PLATE).mean() < 6
    assert [answer.label for answer in gallery.classify(tmp_path)] == [NAMES[0]]
    assert tuple(map(int, pillow_heif.libheif_version().split("."))) >= (1, 23, 7)


def deep_png(values):
    """Pillow writes no colour in 16 bits."""
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    colour = {2: 4, 3: 2, 4: 6}[values.shape[2]]
    return png(*values.shape[1::-1], 16, colour, IDAT=zlib.compress(rows), IEND=b"")


def deep_tiff(values, order, deflated):
    content = values.astype(f"{order}u2").tobytes()
    content = zlib.compress(content) if deflated else content
    height, width, bands = values.shape
    tags = {256: width, 257: height, 258: 16, 259: 8 if deflated else 1, 262: 2, 273: 122}
    tags |= {277: bands, 278: height, 279: len(content)}
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    entries = b"".join(struct.pack(f"{order}HHII", tag, 4, 1, n) for tag, n in tags.items())
    return head + entries + bytes(4) + content


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_colour_looks_as_it_does_in_eight_bits(bits):
    values = np.rint(np.asarray(PLATE) / 255 * (2**bits - 1)).astype(np.uint16)
    hot, opaque = values.copy(), np.full(values.shape[:2], 65535, np.uint16)
    hot[5, 5] = 65535
    for content in (
        values,
        deep_png(values),
        deep_png(hot),
        deep_png(np.dstack([values, opaque])),
        deep_png(np.dstack([values, opaque >> 16 - bits])),
        *(deep_tiff(values, order, deflated) for order in "<>" for deflated in (False, True)),
    ):
        assert np.abs(seen(content) - PLATE).mean() < 0.6
    grey = seen(deep_png(np.dstack([values[..., 1], opaque])))
    assert np.abs(grey - np.asarray(PLATE)[..., 1:2]).mean() < 0.6


@pytest.mark.parametrize(
    ("kind", "odd", "area"),
    [
        ("u2", 65535, np.s_[9, 9]),
        ("u2", (9000, 30000, 65535), np.s_[9, 9:12]),
        ("u2", 65535, np.s_[:, :90]),
        ("u2", 0, np.s_[:, :90]),
        ("u2", 60000, np.s_[50]),
        ("i4", (-9999, -32768), np.s_[:, :2]),
        ("i4", -9999, np.s_[:, :90]),
        ("f4", np.nan, np.s_[:, :90]),
        ("f4", -3.4e38, np.s_[:, :90]),
    ],
)
def test_hot_pixels_and_holes_do_not_flatten_deep_grey(kind, odd, area):
    grey = np.asarray(PLATE.convert("L")).astype(kind) * 3 + 7000
    spoilt, rest = grey.copy(), np.ones(grey.shape, bool)
    spoilt[area], rest[area] = odd, False
    low, high = grey[rest].min(), grey[rest].max()
    shown = seen(saved(Image.fromarray(spoilt), "TIFF"))[..., 0]
    assert np.abs(shown - (grey - low) / (high - low) * 255)[rest].max() <= 1


def test_a_small_warm_subject_keeps_its_shades():
    scene = np.random.default_rng(0).integers(7000, 7040, (240, 320)).astype(np.uint16)
    scene[100:104, 100:104] = np.linspace(7500, 8000, 4)
    assert len(np.unique(seen(scene)[100, 100:104])) == 4 and np.median(seen(scene)) < 10


def test_what_only_looks_like_fewer_bits_is_shown_as_it_is():
    dark = np.asarray(PLATE).astype(np.uint16) * 60
    assert (seen(deep_png(dark)) == dark >> 8).all()
    on_black = np.pad(30000 + 39 * np.asarray(PLATE.convert("L")).astype(np.uint16), 30)
    assert np.abs(seen(on_black)[..., 0] - on_black / 257).max() < 1


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_a_mistyped_exif_tag_costs_neither_the_photo_nor_its_orientation():
    stored = PLATE.transpose(Image.Transpose.ROTATE_90)
    for tag, kind, value in itertools.product(
        (271, 282, 283, 296, 306, 531, 34665, 34853), range(1, 13), (b"\0\0\0\0", b"ab\0\0")
    ):
        entries = sorted([(274, 3, 1, b"\6\0\0\0"), (tag, kind, 1, value)])
        exif = b"Exif\0\0II*\0\x08\0\0\0\2\0"
        exif += b"".join(struct.pack("<HHI4s", *entry) for entry in entries) + bytes(4)
        assert np.abs(seen(saved(stored, "JPEG", exif=exif)) - PLATE).mean() < 6, (tag, kind)


@pytest.mark.parametrize("size", [(320, 160), (2400, 1200)])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"subsampling": 0}]
)
def test_a_jpeg_may_lack_its_last_bytes_but_not_much(size, options):
    file = saved(PLATE.resize(size), "JPEG", quality=90, **options)
    for lost in (1, 2, 10, 100):
        assert np.abs(seen(file[:-lost]) - seen(file)).mean() < 2
    for kept in (0.1, 0.4, 0.6):
        with pytest.raises(ImageError, match="damaged"):
            seen(file[: int(kept * len(file))])


def test_colours_under_transparency_stay_hidden():
    pixels = np.array([[[255, 0, 0, 0], [0, 0, 0, 255]]], np.uint8)
    assert seen(saved(Image.fromarray(pixels), "PNG")).tolist() == [[[255] * 3, [0] * 3]]
    four_bit = png(2, 1, 4, tRNS=b"\0\x03", IDAT=zlib.compress(b"\0\x30"), IEND=b"")
    assert seen(four_bit).tolist() == [[[255] * 3, [0] * 3]]


def test_colour_profiles_are_applied_and_broken_ones_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    red = Image.new("RGB", (4, 4), "red")
    assert np.abs(seen(saved(red, "PNG", icc_profile=swapped)) - (0, 0, 255)).max() < 3
    assert (seen(saved(red, "PNG", icc_profile=b"junk")) == (255, 0, 0)).all()


def test_large_images_are_reduced_whole():
    pixels = np.zeros((1000, 4000, 3), np.uint8)
    pixels[:, :40] = pixels[:, -40:] = 255
    reduced = seen(saved(Image.fromarray(pixels), "JPEG"))
    assert reduced.shape == (112, 448, 3)
    assert reduced[:, [0, -1]].min() > 200


def test_floats_a_little_over_one_are_still_fractions():
    assert seen(np.array([[-0.01, 1.01]])).tolist() == [[[0] * 3, [255] * 3]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"notes", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (saved(PLATE, "JPEG")[:2000], "damaged"),
        (png(13_000, 13_000, 8, IDAT=b""), "too large"),
        (png(90_000, 90_000, 8, IDAT=b""), "too large"),
        (np.zeros((3, 20, 20)), "height x width"),
        (np.full((20, 20, 3), np.nan), "0 to 255"),
        ("missing.jpg", "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_gets_an_error_and_the_rest_goes_on(gallery, content, cause):
    bad, good = gallery.classify([content, PLATE])
    assert cause in bad.error
    assert good.label == NAMES[0]
    with pytest.raises(ImageError, match=cause):
        gallery.classify_one(content)
