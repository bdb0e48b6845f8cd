"""On a GPU: agreement with the CPU, and speed beside transformers in bfloat16."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import peers
from tasks import Task, copy_by_class, print_header, print_row

from seenbefore import Gallery, use_device

FILES, FEW_FILES, ROUNDS = 40_000, 3000, 2  # a few are too few to start worker processes for


def rate(work: Callable[[list[Path]], object], paths: list[Path]) -> float:
    work(paths[:256])
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        work(paths)
        seconds.append(time.perf_counter() - start)
    return len(paths) / min(seconds)


def measure(folder: Path, work: Path) -> list[object]:
    task, path = Task.read(folder, 5), work / "gallery"
    use_device("cpu")
    Gallery(path).add(copy_by_class(task.examples, work / "examples"))
    on_cpu = list(Gallery(path).classify(task.queries))
    use_device("cuda")
    gallery, paths = Gallery(path), (task.queries * FILES)[:FILES]
    pairs = list(zip(on_cpu, gallery.classify(task.queries), strict=True))
    few = paths[:FEW_FILES]
    differing = [a for a, b in pairs if a.label != b.label]
    return [
        f"{len(differing)} of {len(pairs)} ({sum(a.unsure for a in differing)} unsure)",
        f"{np.mean([abs(a.score - b.score) for a, b in pairs]):.3f}",
        *(round(rate(lambda some: list(gallery.classify(some)), each)) for each in (few, paths)),
        *(round(rate(lambda some, n=n: peers.embed_on_gpu(some, n), few)) for n in (1, 8)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    print_header(
        "set", "answers that differ", "mean score difference",
        f"images/s of {FEW_FILES:,}", f"of {FILES:,}", "transformers", "with 8 decoding threads",
    )  # fmt: skip
    for folder in parser.parse_args().folders:
        with tempfile.TemporaryDirectory() as scratch:
            print_row(folder.name, *measure(folder, Path(scratch)))


if __name__ == "__main__":
    main()
