"""Every scorer on the views that the gallery chose: accuracy / OSCR / balanced, in percent."""

import argparse
import tempfile
from pathlib import Path

from tasks import Task, copy_by_class, print_header, print_row

from seenbefore import Gallery

COMPARED = ["scorers", "cosine:confidence", "gaussian-full:confidence"]


def column(folder: Path, shots: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        gallery = Gallery(Path(scratch, "auto"))
        gallery.add(copy_by_class(Task.read(folder, shots).examples, Path(scratch, "examples")))
        rows = gallery.evaluate(folder / "test", compare=COMPARED).comparison
    return {
        row.name: " / ".join(
            "-" if share is None else f"{100 * share:.1f}"
            for share in (row.accuracy, row.oscr, row.balanced_accuracy)
        )
        for row in rows
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--shots", type=int, default=5)
    options = parser.parse_args()
    columns = [column(folder, options.shots) for folder in options.folders]
    print_header("scorer", *(folder.name for folder in options.folders))
    for scorer in columns[0]:
        print_row(f"`{scorer}`", *(each[scorer] for each in columns))


if __name__ == "__main__":
    main()
