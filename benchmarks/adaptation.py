"""`train GALLERY` with default settings, beside the frozen default, in percent."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from tasks import Task, copy_by_class, print_header, print_row

from seenbefore import Gallery


def measured(gallery: Gallery, test: Path) -> tuple[float, float]:
    figures = gallery.evaluate(test).headline
    return 100 * figures["OSCR"].value, 100 * figures["balanced accuracy"].value


def compare(folder: Path, shots: int, work: Path) -> list[object]:
    gallery = Gallery(work / f"{folder.name}.gallery")
    gallery.add(copy_by_class(Task.read(folder, shots).examples, work / folder.name))
    frozen = measured(gallery, folder / "test")
    forced = Gallery(shutil.copy(gallery.path, work / f"{folder.name}-forced.gallery"))
    start = time.perf_counter()
    trained = gallery.train()
    minutes = (time.perf_counter() - start) / 60
    if not trained.switched:
        forced.tune(encoder=trained.path)
    adapted = measured(gallery if trained.switched else forced, folder / "test")
    verdict = f"{100 * trained.verdict.before:.1f} to {100 * trained.verdict.after:.1f}"
    switched = "yes" if trained.switched else "no"
    return [frozen[0], adapted[0], frozen[1], adapted[1], verdict, switched, minutes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--shots", type=int, default=20)
    parser.add_argument("--keep", type=Path, help="a new folder for the galleries and encoders")
    options = parser.parse_args()
    print_header(
        "set", "OSCR, frozen", "OSCR, adapted", "balanced, frozen", "balanced, adapted",
        "held-out OSCR", "switched", "minutes",
    )  # fmt: skip
    for folder in options.folders:
        with tempfile.TemporaryDirectory() as scratch:
            print_row(folder.name, *compare(folder, options.shots, options.keep or Path(scratch)))


if __name__ == "__main__":
    main()
