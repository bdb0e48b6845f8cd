"""Video, and bursts of stills. The classes are three patterns of noise."""

import csv
import io
import json
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import ExifTags, Image
from tiny_onnx import pooling_model

from seenbefore import Gallery, extras
from seenbefore.cli import resuming
from seenbefore.cli.commands import app
from seenbefore.images.video import frame_at, frames

RATE = 10


def picture(kind, seed=0):
    blocks = np.random.default_rng(kind).integers(30, 226, (4, 4, 3))
    blocks = blocks + np.random.default_rng([kind, seed]).integers(-25, 26, (4, 4, 3))
    return Image.fromarray(blocks.astype(np.uint8)).resize((96, 64), Image.Resampling.NEAREST)


@pytest.fixture(scope="module")
def abc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("abc")
    gallery, model = Gallery(folder / "g"), pooling_model(folder / "m.onnx", size=(32, 32))
    for kind, name in enumerate("abc"):
        gallery.add([picture(kind, seed) for seed in range(1, 6)], name, encoder=model)
    return gallery


def clip(path, seconds, codec="mpeg4", turn=None, pixel_aspect=None, options=None):
    """`seconds` has the kind of picture that each shows."""
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w", options=options or {}) as container:
        stream = container.add_stream(codec, RATE, width=96, height=64, bit_rate=10**6)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.gop_size = 7
        if turn:
            stream.set_display_rotation(*turn[:1], hflip=turn[1])
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        for kind in np.repeat(seconds, RATE).tolist():
            container.mux(stream.encode(av.VideoFrame.from_image(picture(kind))))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "h264"), ("a.MOV", "h264"), ("a.avi", "mpeg4"), ("a.mkv", "h264")]
)
def test_a_clip_gets_one_answer_for_each_class(abc, tmp_path, name, codec):
    clip(tmp_path / name, [0, 0, 1, 4, 0], codec)
    answers = list(abc.classify(tmp_path))
    assert [(a.label, a.frames) for a in answers] == [("a", 6), ("b", 2), (None, 2)]
    assert 2 <= answers[1].time < 3 <= answers[2].time < 4
    each = list(abc.classify(tmp_path, each_frame=True))
    assert [a.time for a in each] == [n / 2 for n in range(10)]
    assert answers[0].score == max(a.score for a in each if a.label == "a")
    assert [a.time for a in abc.classify(tmp_path, each_frame=True, fps=0.4)] == [0, 2.5]
    assert len(list(abc.classify(tmp_path, each_frame=True, fps=99))) == 5 * RATE


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_frames_are_turned_as_a_player_shows_them(tmp_path, degrees, mirrored):
    ((_, shown),) = frames(clip(tmp_path / "a.mp4", [0], turn=(degrees, mirrored)), 1)
    expected = np.asarray(picture(0).rotate(degrees, expand=True), int)
    assert np.abs(shown - expected[:, :: -1 if mirrored else 1]).mean() < 8


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "hevc"), ("a.avi", "h264")])
def test_a_frame_is_found_again_by_its_time(tmp_path, name, codec):
    sampled = list(frames(path := clip(tmp_path / name, range(8), codec), 3))
    assert len(sampled) == pytest.approx(24, abs=1)
    for time, image in sampled:
        assert frame_at(path, time).tobytes() == image.tobytes()


@pytest.mark.parametrize("name", ["a.avi", "a.mkv"])
def test_damage_is_named_and_costs_only_what_it_hit(abc, tmp_path, name):
    whole = clip(path := tmp_path / name, [0] * 8 + [1], "mjpeg").read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert "cut short" in list(abc.classify(path))[-1].error
    start = whole.index(b"\xff\xd8", len(whole) // 2)
    length = whole.index(b"\xff\xd9", start) - start
    path.write_bytes(whole[:start] + bytes(length) + whole[start + length :])
    *named, fault = abc.classify(path)
    assert [each.label for each in named] == ["a", "b"] and "1 frame could not" in fault.error
    path.write_bytes(whole.replace(b"MJPG", b"ZZZZ").replace(b"V_MJPEG", b"V_ZZZZZ"))
    assert "codec cannot be read" in next(abc.classify(path)).error


def test_oblong_pixels_are_made_square(tmp_path):
    ((_, shown),) = frames(clip(tmp_path / "a.mp4", [0], pixel_aspect=Fraction(4, 3)), 1)
    assert shown.size == (128, 64)


def test_clips_are_sorted_cropped_and_drawn_at_their_best_frames(abc, cli, tmp_path):
    clip(tmp_path / "in/x.mp4", [0, 0, 0, 1], "h264")
    picture(2).save(tmp_path / "in/y.jpg")
    done = cli("classify", abc.path, "in", "--sort-into", "sorted", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [(row["label"], row["frames"]) for row in rows] == [("a", "6"), ("b", "2"), ("c", "")]
    assert [path.parent.name for path in sorted(tmp_path.glob("sorted/*/x.mp4"))] == ["a", "b"]
    folders = {"sort_into": tmp_path / "crops", "crops": True, "draw_into": tmp_path / "drawn"}
    abc.classify(tmp_path / "in/x.mp4", detector=lambda _: [(0, 0, 1, 1)], **folders)
    assert [abc.classify_one(p).label for p in sorted(tmp_path.glob("crops/*/*"))] == ["a", "b"]
    assert len(list(tmp_path.glob("drawn/x-*s.named.jpg"))) == 2
    (empty,) = abc.classify(tmp_path / "in/x.mp4", detector=lambda _: [])
    assert empty.kind == "empty"


def test_a_clip_that_is_not_read_is_named(abc, cli, tmp_path, monkeypatch):
    whole = clip(tmp_path / "in/whole.mp4", [0, 1, 2] * 4, options={"movflags": "faststart"})
    (tmp_path / "in/cut.mp4").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    (tmp_path / "in/empty.avi").touch()
    (tmp_path / "in/list.mov").write_text("ffconcat version 1.0\nfile whole.mp4\n")
    done = cli("classify", abc.path, "in", "--format", "jsonl", expect=1)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["path"] for row in rows if "error" in row] == [
        f"in/{name}" for name in ("cut.mp4", "empty.avi", "list.mov")
    ]
    assert {row["path"] for row in rows if row.get("label")} == {"in/cut.mp4", "in/whole.mp4"}

    assert "only classify reads" in abc.discover(whole).rows[0].error
    picture(0).save(tmp_path / "in/a.png")
    assert "Left out 4 clips" in abc.discover(tmp_path / "in").notes[0]
    monkeypatch.setitem(extras.MODULES, "video", ["not_installed"])
    assert "pip install '.[video]'" in next(abc.classify(whole)).error


def test_memory_does_not_grow_with_a_clips_length(abc, tmp_path):
    def peak(seconds):
        path = clip(tmp_path / f"{seconds}.mp4", [0, 1] * (seconds // 2))
        tracemalloc.start()
        assert sum(a.frames for a in abc.classify(path, fps=RATE)) == seconds * RATE
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(60) < peak(6) + 200_000  # holding each frame's answer would take twice that


def stills(folder, *shots):
    folder.mkdir(parents=True)
    for number, (kind, second) in enumerate(shots):
        exif = Image.Exif()
        if second is not None:
            taken = f"2026:05:01 10:00:{second:02}"
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
        picture(kind).save(folder / f"{number}.jpg", exif=exif)


def test_a_burst_is_one_event(abc, cli, tmp_path):
    stills(tmp_path / "in/cam1", (0, 0), (0, 2), (1, 4), (0, 30), (2, None), (2, None), (1, 50))
    stills(tmp_path / "in/cam2", (1, 51))
    options = "--events", 3, "--sort-into", "sorted", "--format", "jsonl"
    rows = map(json.loads, cli("classify", abc.path, "in", *options).stdout.splitlines())
    assert [(r["event"][6:], r["label"], r["frames"], r.get("taken", "")[11:]) for r in rows] == [
        ("1/0.jpg", "a", 2, "10:00:00"),
        ("1/0.jpg", "b", 1, "10:00:04"),
        ("1/3.jpg", "a", 1, "10:00:30"),
        ("1/4.jpg", "c", 1, ""),
        ("1/5.jpg", "c", 1, ""),
        ("1/6.jpg", "b", 1, "10:00:50"),
        ("2/0.jpg", "b", 1, "10:00:51"),
    ]
    assert sorted(path.stem for path in tmp_path.glob("sorted/a/cam1/*")) == ["0", "1", "2", "3"]
    assert len(list(abc.classify(tmp_path / "sorted/a", sort_into=tmp_path / "sorted"))) == 4


@pytest.mark.parametrize("options", [["--events", "3"], ["--each-frame"], ["--boxes", "b.csv"]])
def test_a_run_goes_on_from_wherever_it_stopped(abc, tmp_path, monkeypatch, options):
    stills(tmp_path / "in", (0, 0), (1, 1), (2, 20), (0, 21), (1, 40))
    clip(tmp_path / "in/1.mp4", [0, 1])
    rows = [f"in/{n}.jpg,0,0,{right},64" for n in (0, 2, 3) for right in (90, 96)]
    (tmp_path / "b.csv").write_text("\n".join(["path,left,top,right,bottom", *rows]))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(resuming, "SAVE_SECONDS", -1)
    will_write = resuming.ResumableOutput.will_write

    def run(name, stop=None):
        def stopping(self, answer):
            will_write(self, answer)
            if self.rows == stop:
                raise InterruptedError

        monkeypatch.setattr(resuming.ResumableOutput, "will_write", stopping)
        app(["classify", str(abc.path), "in", "-o", name, *options], standalone_mode=False)
        return (tmp_path / name).read_text()

    whole = run("whole.csv")
    for stop in range(1, len(whole.splitlines())):
        with pytest.raises(InterruptedError):
            run(f"{stop}.csv", stop)
        assert run(f"{stop}.csv") == whole
