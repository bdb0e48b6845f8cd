import io

import numpy as np
import pytest
from drawn import KNOWN, NAMES, labels, patch, plates, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageChops
from scipy.sparse.csgraph import connected_components
from vectors import few_cases

from seenbefore import Gallery
from seenbefore.tuning.bursts import connected


def frames(image):
    return [ImageChops.offset(image, x, y) for x, y in ((2, 1), (-3, 0), (1, -3), (-2, 2))]


def test_frames_of_one_photo_count_as_that_photo(tmp_path):
    for design in KNOWN:
        save(plates(design, 1, seed=0), tmp_path / "in" / NAMES[design], ".png")
    gallery, queries = Gallery(tmp_path / "g"), [p for d in range(8) for p in plates(d, 2)]
    gallery.add(tmp_path / "in")
    before, answers = gallery.info(), labels(gallery, queries)
    gallery.add(frames(plates(0, 1, seed=0)[0]), NAMES[0])
    assert labels(gallery, queries) == answers and answers[0] == NAMES[0]
    assert gallery.info().threshold == pytest.approx(before.threshold, abs=0.01)

    for design in KNOWN:
        save(frames(plates(design, 1, seed=0)[0]), tmp_path / "bursts" / NAMES[design])
    assert gallery.add(tmp_path / "bursts").tuned
    assert gallery.info().threshold == pytest.approx(before.threshold, abs=0.05)
    assert gallery.info().expected.accuracy is None
    assert len(gallery.examples()) == 34


def taken(seed, time):
    exif, file = Image.Exif(), io.BytesIO()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
    Image.fromarray(patch(seed)).save(file, "JPEG", exif=exif)
    return file.getvalue()


@pytest.mark.parametrize(
    ("time", "held_out"),
    [
        ("2026:05:0{day} 10:00:0{frame}", 9),  # only the nine that have no time
        ("2026:05:0{day} 10:00:{frame}0", 21),
        ("2000:01:01 00:00:00", 21),  # a clock that was never set
        ("    :  :     :  :  ", 21),
    ],
)
def test_frames_that_were_taken_together_are_held_out_together(quick, time, held_out):
    for day in (1, 2, 3):
        burst = [taken(10 * day + frame, time.format(day=day, frame=frame)) for frame in range(4)]
        quick.add(burst, f"day {day}")
    assert f"from {held_out} examples held out" in quick.info().expected.assumes


def test_a_loose_example_beside_a_source_barely_moves_the_threshold(gallery, tmp_path):
    for design in KNOWN:
        save(plates(design, 5, seed=0), tmp_path / "in" / NAMES[design] / "cam1")
    gallery.remove(NAMES[0])
    gallery.add(tmp_path / "in")
    before = gallery.info().threshold
    gallery.add(plates(0, 1, seed=3), NAMES[0])
    assert gallery.info().threshold == pytest.approx(before, abs=0.05)


@few_cases
@given(st.integers(1, 40), st.integers(0, 999))
def test_components_are_scipys(size, seed):
    linked = np.random.default_rng(seed).random((size, size)) < 0.8 / size
    first, theirs = connected(linked), connected_components(linked, directed=False)[1]
    assert first.tolist() == [theirs.tolist().index(each) for each in theirs]
