import io
import struct
import zlib

import numpy as np
import pytest
from drawn import NAMES, plates, save
from PIL import Image, ImageCms

from seenbefore import ImageError
from seenbefore.images.decode import decode
from seenbefore.images.find import Found

PLATE = plates(0, 1)[0]


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def seen(content):
    return np.asarray(decode(Found(content))).astype(int)


def png(width, height, depth, **chunks):
    header = struct.pack(">IIBBBBB", width, height, depth, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in [(b"IHDR", header), *((k.encode(), v) for k, v in chunks.items())]
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "JPEG2000"])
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


def test_every_kind_of_input_gets_the_same_answer(gallery, tmp_path):
    (path,) = save([PLATE], tmp_path, ".png")
    array = np.asarray(PLATE)
    inputs = [path, str(path), path.read_bytes(), PLATE, array, array / 255, PLATE.convert("RGBA")]
    answers = [
        *gallery.classify(inputs),
        *gallery.classify(array[None]),
        gallery.classify_one(array),
    ]
    assert {(answer.label, answer.score) for answer in answers} == {(NAMES[0], answers[0].score)}


def test_floats_a_little_over_one_are_still_fractions():
    assert seen(np.array([[-0.01, 1.01]])).tolist() == [[[0] * 3, [255] * 3]]


def test_a_reused_frame_buffer_is_safe(gallery):
    def camera():
        frame = np.zeros((160, 320, 3), np.uint8)
        for design in range(6):
            frame[:] = plates(design, 1)[0]
            yield frame

    assert [answer.nearest for answer in gallery.classify(camera())] == NAMES[:6]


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


def test_folders_as_people_keep_them(gallery, tmp_path):
    root = tmp_path / "in"
    save(plates(10, 2), root / "Fuchs é" / "camera 1", ".JPG")
    save(plates(10, 2, seed=2), root / "Fuchs e\u0301" / "camera 2" / "night", ".JPG")
    save(plates(11, 1), root / "狐", ".Png")
    save(plates(12, 1), root / "__MACOSX" / "狐")
    for name in (".DS_Store", "._0.jpg", "Thumbs.db", "notes.txt"):
        (root / "狐" / name).write_text("x")
    (root / "狐" / "loop").symlink_to(root)
    report = gallery.add(root)
    assert (report.added, report.skipped, report.failed) == ({"Fuchs é": 4, "狐": 1}, 4, [])
    assert {each.source for each in gallery.examples("Fuchs é")} == {"camera 1", "camera 2/night"}
