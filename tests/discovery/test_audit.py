import json
import shlex

import numpy as np
from drawn import NAMES, plates, save

from seenbefore import Gallery
from seenbefore.synthetic import draw_plate, invent_designs


def test_audit_finds_each_kind_of_fault_and_its_commands_mend_them(gallery, cli):
    assert gallery.audit() == []
    gallery.add(plates(1, 1, seed=7), NAMES[0])
    gallery.add(plates(2, 1, seed=0)[0].resize((300, 150)), NAMES[2])
    gallery.add(plates(3, 4, seed=7), "-it's $(3)")
    gallery.add(plates(10, 4), NAMES[4])
    findings = json.loads(cli("audit", gallery.path, "--format", "json").stdout)
    assert [(each["kind"], each["labels"]) for each in findings] == [
        ("mislabelled", [NAMES[0], NAMES[1]]),
        ("duplicate", [NAMES[2]]),
        ("same class", ["-it's $(3)", NAMES[3]]),
        ("two classes", [NAMES[4], f"{NAMES[4]} 2"]),
    ]
    for each in findings:
        cli(*shlex.split(each["command"])[1:], answer="y\n")
    assert gallery.audit() == []
    assert gallery.classify_one(plates(10, 1, seed=2)[0]).nearest == f"{NAMES[4]} 2"


def test_audit_leaves_twins_that_the_gallery_tells_apart(tmp_path):
    random = np.random.default_rng(0)
    for design in invent_designs(8, family_size=2):
        save([draw_plate(design, random).image for _ in range(5)], tmp_path / "set" / design.name)
    gallery = Gallery(tmp_path / "g.gallery")
    gallery.add(tmp_path / "set")
    assert gallery.audit() == []


def test_of_a_near_duplicate_in_two_classes_the_misfiled_one_goes(gallery):
    """It is the earlier of the two, and its class comes first in one case and last in the other."""
    for design, wrong in ((1, 4), (5, 0)):
        (image,) = plates(design, 1, seed=7)
        gallery.add([image.resize((300, 150)), image], [NAMES[wrong], NAMES[design]])
    assert {(each.kind, *each.labels) for each in gallery.audit()} == {
        ("duplicate", NAMES[4]),
        ("duplicate", NAMES[0]),
    }
