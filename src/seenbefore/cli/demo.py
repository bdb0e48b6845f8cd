"""A tour on drawn plates."""

from pathlib import Path

import numpy as np

from seenbefore.cli import summaries
from seenbefore.cli.console import watched
from seenbefore.gallery import Gallery, Item
from seenbefore.synthetic import Design, draw_plate, draw_scene, invent_designs
from seenbefore.wording import box_text

DESIGNS, FAMILY_SIZE, EXAMPLES, QUERIES, SCENES = 13, 2, 6, 5, 6


def run(folder: Path) -> Path:
    """Keeps its images and its gallery in `folder`."""
    random = np.random.default_rng(0)
    path = folder / "plates.gallery"

    def draw(design: Design, part: str, number: int) -> Path:
        place = folder / part / design.name
        place.mkdir(parents=True)
        for index in range(number):
            draw_plate(design, random).image.save(place / f"{index}.jpg", quality=90)
        return place

    def show(images: list[Path]) -> None:
        for prediction in Gallery(path).classify(images):
            image = Path(prediction.path or "").relative_to(folder)
            print(f"   {image!s:32} {prediction}", flush=True)

    *known, new = invent_designs(DESIGNS, FAMILY_SIZE)
    print(
        f"1. Drawing {len(known)} plate designs of made-up states, {EXAMPLES} plates each, and "
        "adding them.\n   A state's two designs differ only in an emblem.",
        flush=True,
    )
    for design in known:
        draw(design, "examples", EXAMPLES)
    table = "".join(f"{design.name},{design.state}\n" for design in known)
    (folder / "examples" / "groups.csv").write_text(f"class,group\n{table}")
    with watched(path) as gallery:
        gallery.add(folder / "examples", encoder="dinov2-small")  # a tour must not fetch 1.5 GB
    held = gallery.info()
    print(*(f"   {line}" for line in summaries.choice(held)), sep="\n")

    print("\n2. New plates of those designs. The threshold is strict, so as to catch twins:")
    print(*(f"   {line}" for line in summaries.forecast(held)))
    show([draw(design, "queries", 1) for design in known])

    print(f"\n3. Plates of a design that it has never seen, {new.name}:")
    unknown = draw(new, "queries", QUERIES)
    show([unknown])

    print(f"\n4. The same plates, after adding {EXAMPLES} other examples of {new.name}:")
    with watched(path) as gallery:
        gallery.add(draw(new, "later", EXAMPLES), new.name, group=new.state)
    show([unknown])
    _show_scene(path, known, random)
    print("\nWith your own images, in a subfolder for each class:")
    print("   seenbefore add my.gallery examples/\n   seenbefore classify my.gallery photos/")
    return path


def _show_scene(path: Path, known: list[Design], random: np.random.Generator) -> None:
    print(
        f"\n5. A whole scene, after learning from {SCENES} boxed ones where plates are:", flush=True
    )
    pairs = (known[first::SCENES] for first in range(SCENES))
    scenes, boxes = zip(*(draw_scene(pair, random) for pair in pairs), strict=True)
    shown = [known[0], known[5], invent_designs(DESIGNS + 2, FAMILY_SIZE)[-1]]
    draw_scene(shown, random)[0].save(scene := path.with_name("scene.jpg"), quality=92)
    print(f"   It shows {shown[0].name}, {shown[1].name}, and a design that was never added.")
    with watched(path) as gallery:
        gallery.tune(finder=scenes, boxes=boxes)
    found = Gallery(path).classify(scene, find=True, draw_into=path.parent / "drawn")
    for prediction in sorted(found, key=lambda each: each.box or ()):
        print(f"   {scene.name + box_text(prediction.box):32} {prediction}", flush=True)
    print("   With --keep FOLDER, the scene with its boxes is in FOLDER/drawn.")


def fill_inbox(gallery: Path) -> None:
    """Plates of three further designs, and two one-offs."""
    random, inbox = np.random.default_rng(1), Gallery(gallery).inbox()
    further = invent_designs(DESIGNS + 11, FAMILY_SIZE)[DESIGNS + 1 :: FAMILY_SIZE]
    for design, number in zip(further, (7, 6, 5, 1, 1), strict=True):
        for index in range(number):
            inbox.put(Item(draw_plate(design, random).image, name=f"{design.name}-{index}.jpg"))
