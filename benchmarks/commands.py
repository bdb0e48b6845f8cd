"""Seconds for each command, as a whole process, on a small and a ten times larger drawn set."""

import tempfile
from pathlib import Path

from scale import timed
from tasks import print_header, print_row

from seenbefore.synthetic import write_plates

SIZES = (20, 200)  # classes, of six examples and three test images


def measure(classes: int, work: Path) -> dict[str, float]:
    write_plates(work, classes, 0, 6, 3, family_size=2, seed=11)
    gallery, test = work / "gallery", work / "test"
    first, second = sorted(test.iterdir())[:2]
    commands = {
        "--help": ["--help"],
        "add": ["add", gallery, work / "train", "--groups", work / "groups.csv"],
        "info": ["info", gallery],
        "classify": ["classify", gallery, test],
        "explain, one image": ["explain", gallery, first / "00.jpg", "-o", work / "why.png"],
        "discover": ["discover", gallery, test],
        "audit": ["audit", gallery],
        "evaluate --report": ["evaluate", gallery, test, "--report", work / "report.html"],
        "tune": ["tune", gallery],
        "rename": ["rename", gallery, first.name, "renamed"],
        "merge": ["merge", gallery, "renamed", "--into", second.name],
        "undo": ["undo", gallery],
        "move": ["move", gallery, "1", "--to", second.name],
        "remove": ["remove", gallery, "--label", second.name, "--yes"],
        "backup": ["backup", gallery, work / "copy"],
        "export": ["export", gallery, work / "exported"],
    }
    return {name: timed(*arguments)[0] for name, arguments in commands.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        columns = [measure(classes, Path(scratch, str(classes))) for classes in SIZES]
    print_header("command", *(f"{classes} classes" for classes in SIZES))
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    main()
