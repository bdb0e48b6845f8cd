"""Write a set of drawn plates to a folder."""

import csv
from os import PathLike
from pathlib import Path

import numpy as np

from seenbefore.errors import SeenBeforeError
from seenbefore.files import make_new_folder
from seenbefore.synthetic.designs import invent_designs
from seenbefore.synthetic.drawing import draw_plate


def write_plates(
    folder: str | PathLike[str],
    classes: int = 60,
    unknown: int = 20,
    train: int = 10,
    test: int = 5,
    family_size: int = 4,
    seed: int = 0,
) -> None:
    """Write `train/<class>/NN.jpg`, `test/<class>/NN.jpg`, `unknown.txt`, `groups.csv` and
    `boxes.csv` (a row for each character). `unknown` of the `classes` are listed as unknown."""
    root = Path(folder)
    if not 0 <= unknown <= classes:
        raise SeenBeforeError(f"unknown must be from 0 to classes ({classes}), not {unknown}")
    make_new_folder(root)
    designs = invent_designs(classes, family_size, seed)
    random = np.random.default_rng(seed)
    hidden = sorted(designs[index].name for index in random.permutation(classes)[:unknown])
    (root / "unknown.txt").write_text("".join(f"{name}\n" for name in hidden))
    with (root / "groups.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("class", "group"), *((d.name, d.state) for d in designs)])
    with (root / "boxes.csv").open("w", newline="") as file:
        boxes = csv.writer(file)
        boxes.writerow(["path", "character", "left", "top", "right", "bottom"])
        for design in designs:
            for part, count in (("train", train), ("test", test)):
                (root / part / design.name).mkdir(parents=True)
                for number in range(count):
                    path = f"{part}/{design.name}/{number:0{max(2, len(str(count)))}}.jpg"
                    plate = draw_plate(design, random)
                    plate.image.save(root / path, quality=88)
                    placed = zip(plate.serial, plate.character_boxes, strict=True)
                    boxes.writerows((path, character, *box) for character, box in placed)
