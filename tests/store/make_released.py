"""Write small galleries, and what they answer, with a released seenbefore.

    PYTHONPATH=RELEASE/src:tests python tests/store/make_released.py tests/store/released/format-N

Run it once for each format, with the code that released it. The files then never change.
"""

import json
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from drawn import objects, plates, save
from tiny_onnx import pooling_model

from seenbefore import Gallery


def small_plates(design, count, seed=1):
    return [plate.resize((224, 112)) for plate in plates(design, count, seed)]


def account(gallery, queries):
    """All that a user can learn of a gallery, as JSON would give it back."""
    answers = [a.to_dict() | {"path": Path(a.path).name} for a in gallery.classify(queries, top=2)]
    facts = {
        "info": asdict(gallery.info()),
        "examples": [asdict(example) for example in gallery.examples()],
        "state": gallery.state(),
        "answers": answers,
    }
    return json.loads(json.dumps(facts))


def write(path, draw, queries, scratch, encoder=None):
    examples = scratch / path.stem
    for kind, name in enumerate(["first", "zweite Klasse", "三"]):
        save(draw(kind, 2, seed=0), examples / name / "camera 1")
        save(draw(kind, 1, seed=2), examples / name / "camera 2")
    (examples / "groups.csv").write_text("class,group\nfirst,north\n三,south\n", encoding="utf-8")
    gallery = Gallery(path)
    gallery.add(examples, encoder=encoder)
    gallery.add(draw(3, 2, seed=0), unknown=True)
    gallery.tune(keep_known=0.9)
    piles = (draw(kind, 6, seed=0) for kind in (4, *range(7, 20)))
    assert any(gallery.discover(pile, grow=True).founded for pile in piles)
    gallery.add(draw(5, 2, seed=0), "late")  # doubling the gallery may set off a tuning
    gallery.rename("first", "renamed")

    steps, copy = [account(gallery, queries)], Gallery(shutil.copy(path, scratch))
    while len(copy.info().classes) > 3:
        copy.undo()
        steps.append({key: account(copy, [])["info"][key] for key in ("classes", "undo", "choice")})
    record = {"opened": steps[0], "undone": steps[1:]}
    path.with_suffix(".json").write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        (scratch / "own.toml").write_text('trained_on = ["first", "late", "never added"]')
        own = pooling_model(scratch / "own.onnx", size=(32, 64))
        for name, draw, encoder in (
            ("layout", small_plates, None),
            ("photo", objects, None),
            ("own", small_plates, own),
        ):
            queries = save([draw(kind, 1)[0] for kind in range(7)], folder / name)
            write(folder / f"{name}.gallery", draw, queries, scratch, encoder)
