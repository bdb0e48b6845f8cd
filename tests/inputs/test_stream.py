import numpy as np
from drawn import NAMES, plates, save

PLATE = plates(0, 1)[0]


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


def test_a_reused_frame_buffer_is_safe(gallery):
    def camera():
        frame = np.zeros((160, 320, 3), np.uint8)
        for design in range(6):
            frame[:] = plates(design, 1)[0]
            yield frame

    assert [answer.nearest for answer in gallery.classify(camera())] == NAMES[:6]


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
