"""A data folder: train/<class>/*, test/<class>/*, and unknown.txt with the classes to withhold."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Task:
    examples: list[Path]
    queries: list[Path]

    @classmethod
    def read(cls, root: Path, shots: int) -> "Task":
        """The first `shots` training images of each known class, against every test image."""
        withheld = (root / "unknown.txt").read_text().split()
        folders = sorted(f for f in (root / "train").iterdir() if f.name not in withheld)
        examples = [path for folder in folders for path in sorted(folder.iterdir())[:shots]]
        return cls(examples, sorted(root.glob("test/*/*")))

    @property
    def known(self) -> np.ndarray:
        return np.isin(classes_of(self.queries), classes_of(self.examples))


def classes_of(paths: list[Path]) -> np.ndarray:
    return np.array([path.parent.name for path in paths])


def copy_by_class(paths: list[Path], folder: Path) -> Path:
    for path in paths:
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / path.parent.name / path.name)
    return folder


def print_row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{c:.1f}" if isinstance(c, float | np.floating) else str(c) for c in cells),
        "|",
        flush=True,
    )


def print_header(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")


def run_part(description: str, *parts: Callable[[Path, Path], None]) -> None:
    """The part that the command line names, on each data folder, with a scratch folder."""
    by_name, parser = (
        {p.__name__: p for p in parts},
        argparse.ArgumentParser(description=description),
    )
    parser.add_argument("part", choices=by_name)
    parser.add_argument("folders", nargs="*", type=Path, default=[Path()])
    options = parser.parse_args()
    for folder in options.folders:
        with tempfile.TemporaryDirectory() as scratch:
            by_name[options.part](folder, Path(scratch))
