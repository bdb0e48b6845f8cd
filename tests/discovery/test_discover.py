import csv
import io
import json

import numpy as np
from drawn import NAMES, labels, plates, save
from PIL import Image

from seenbefore import Gallery
from seenbefore.store.database import reading
from seenbefore.synthetic import draw_plate, invent_designs
from seenbefore.training.sources import gallery_dataset


def pile(sizes, seed=1):
    designs = [design for design, size in sizes.items() for _ in range(size)]
    return [image for d, size in sizes.items() for image in plates(d, size, seed)], np.array(
        designs
    )


def test_new_classes_are_proposed_and_one_offs_and_known_images_are_not(gallery):
    images, designs = pile({0: 4, 1: 4, 2: 4, 10: 8, 11: 5, 12: 1})
    found = gallery.discover([*images, b"no image"])
    assert [sorted(set(designs[p.members])) for p in found.proposals] == [[10], [11]]
    assert [len(p.members) for p in found.proposals] == [8, 5]
    assert all(p.nearest in NAMES[:6] and p.sure for p in found.proposals)
    assert [found.rows[place].rank for place in found.proposals[1].members] == [1, 2, 3, 4, 5]
    assert [row.label for row in found.rows[:12]] == [NAMES[d] for d in designs[:12]]
    assert (found.rows[-2].cluster, found.rows[-2].label) == (None, None)
    assert found.rows[-1].error


def test_known_images_and_copies_of_one_image_found_no_class(gallery):
    assert not gallery.discover(pile(dict.fromkeys(range(6), 8))[0]).proposals
    assert not gallery.discover(plates(10, 1) * 4).proposals
    assert not gallery.discover(plates(10, 1)).proposals
    assert gallery.discover([]).rows == []


def test_a_gallery_of_one_example_discovers_too(tmp_path):
    gallery = Gallery(tmp_path / "g.gallery")
    gallery.add(plates(0, 1, seed=0), "only")
    images, designs = pile({10: 8, 11: 8})
    found = gallery.discover(images)
    assert found.proposals and all(len(set(designs[p.members])) == 1 for p in found.proposals)


def test_growth_adds_provisional_classes_that_later_piles_join(gallery):
    before = gallery.info().classes
    first = gallery.discover(pile({0: 4, 10: 6, 11: 5})[0], grow=True)
    ten, eleven = first.founded
    assert gallery.info().classes == before | first.founded
    assert gallery.info().provisional == [ten, eleven]
    answer = gallery.classify_one(plates(10, 1, seed=5)[0])
    assert (answer.nearest, answer.provisional) == (ten, True) and "provisional" in str(answer)
    assert not gallery.classify_one(plates(0, 1)[0]).provisional

    second = gallery.discover(pile({1: 4, 10: 5}, seed=2)[0], grow=True)
    assert not second.founded and list(second.joined) == [ten]
    assert {name: gallery.info().classes[name] for name in before} == before
    with reading(gallery.path) as database:
        assert sorted(gallery_dataset(database).names) == sorted(before)

    gallery.rename(ten, "named")
    assert gallery.info().provisional == [eleven]
    assert not gallery.discover(plates(10, 4, seed=3), grow=True).joined
    for _ in range(3):
        gallery.undo()
    assert gallery.info().classes == before


def test_provisional_classes_are_merged_dropped_and_kept_out_of_exports(gallery, cli, tmp_path):
    a, b, c, d = gallery.discover(pile({10: 5, 11: 5, 13: 5, 14: 5})[0], grow=True).founded
    gallery.merge(a, into=b)
    gallery.merge(NAMES[0], into=c)
    assert gallery.info().provisional == [b, d]
    gallery.export(tmp_path / "out")
    assert (tmp_path / "out/.provisional" / b).is_dir() and (tmp_path / "out" / c).is_dir()
    query = save(plates(11, 4, seed=4), tmp_path / "q")[0].parent
    assert f"{b} (provisional)" in cli("classify", gallery.path, query).stdout
    cli("remove", gallery.path, "--provisional", "--yes")
    assert sorted(gallery.info().classes) == sorted([*NAMES[1:6], c])


def test_the_command_writes_rows_a_sheet_and_folders_that_add_takes(gallery, cli, tmp_path):
    paths = save(pile({0: 3, 10: 6})[0], tmp_path / "pile")
    done = cli(
        "discover", gallery.path, "pile", "--format", "jsonl", "--sheet", "s.png", "--into", "new"
    )
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["cluster"] for row in rows] == [None] * 3 + [1] * 6
    assert Image.open(tmp_path / "s.png").height > 100
    table = cli("discover", gallery.path, "pile", "--format", "csv").stdout
    assert [row["cluster"] for row in csv.DictReader(io.StringIO(table))] == [""] * 3 + ["1"] * 6
    assert "not empty" in cli("discover", gallery.path, "pile", "--into", "new", expect=1).stderr
    (tmp_path / "new/proposal-1").rename(tmp_path / "new/ten")
    gallery.add(tmp_path / "new")
    assert labels(gallery, paths[3:]) == ["ten"] * 6


def test_an_unknown_design_gets_its_state_and_noise_gets_none(tmp_path):
    designs, random = invent_designs(24, family_size=4, seed=4), np.random.default_rng(0)
    gallery = Gallery(tmp_path / "g.gallery")
    for design in designs[::4]:
        save([draw_plate(design, random).image for _ in range(5)], tmp_path / "set" / design.name)
    rows = "".join(f"{design.name},{design.state}\n" for design in designs[::4])
    (tmp_path / "set/groups.csv").write_text(f"class,group\n{rows}")
    gallery.add(tmp_path / "set")
    answers = list(gallery.classify(draw_plate(design, random).image for design in designs[2::4]))
    assert [answer.group for answer in answers] == [design.state for design in designs[2::4]]
    assert sum(a.label is None and 0.5 < a.group_confidence <= 1 for a in answers) >= 4
    noise = gallery.classify_one(random.integers(0, 256, (80, 160, 3), np.uint8))
    assert (noise.group, noise.group_confidence) == (None, None)


def test_a_move_is_taken_back_even_for_an_image_of_no_class(gallery):
    gallery.add(plates(20, 1), unknown=True)
    before = gallery.examples()
    gallery.move([before[0].id, *(each.id for each in gallery.examples(NAMES[0]))], to="new")
    assert gallery.info().classes["new"] == 6 and NAMES[0] not in gallery.info().classes
    gallery.undo()
    assert gallery.examples() == before and gallery.info().groups[NAMES[0]] == "north"


def test_growth_skips_what_is_of_no_class_and_what_it_holds_already(gallery, monkeypatch):
    monkeypatch.setattr("seenbefore.priors.MOST_PROVISIONAL_EXAMPLES", 8)
    gallery.add(plates(13, 5, seed=0), unknown=True)
    first = plates(11, 6)
    (name,) = gallery.discover(first + plates(13, 6), grow=True).founded
    assert gallery.discover(first + plates(11, 5, seed=2), grow=True).joined == {name: 2}


def test_twins_that_differ_in_an_emblem_are_kept_apart(gallery):
    twins, random = invent_designs(4, family_size=2, seed=3), np.random.default_rng(0)
    images = [draw_plate(design, random).image for design in twins for _ in range(4)]
    found = gallery.discover(images)
    assert sorted(sorted({m // 4 for m in p.members}) for p in found.proposals) == [
        [0],
        [1],
        [2],
        [3],
    ]
