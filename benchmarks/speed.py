"""Time the command as a whole process, beside peers that are loaded, warm and only embed."""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import peers
from tasks import Task, copy_by_class, print_header, print_row

PEER_QUERIES, SHOTS = 128, 5


def command(*arguments: object) -> None:
    line = [sys.executable, "-m", "seenbefore", *map(str, arguments)]
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def timed(job: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def measure(root: Path, scratch: Path, count: int, rounds: int) -> list[object]:
    task, gallery, fast = Task.read(root, SHOTS), scratch / "gallery", scratch / "fast"
    last = task.examples[-1].parent
    first = copy_by_class([p for p in task.examples if p.parent != last], scratch / "first")
    extra = copy_by_class([p for p in task.examples if p.parent == last], scratch / "extra")
    command("add", fast, first)  # warms the cache
    adding, one_more = timed(command, "add", gallery, first), timed(command, "add", gallery, extra)
    shutil.copyfile(gallery, fast)
    command("tune", fast, "--fast")

    queries = list(itertools.islice(itertools.cycle(task.queries), count))
    folder = scratch / "queries"
    folder.mkdir()
    for number, path in enumerate(queries):
        os.symlink(path.resolve(), folder / f"{number}{path.suffix}")
    sample = queries[:PEER_QUERIES]
    for encoder in peers.REPOSITORIES:  # loads it
        peers.embed_with_openvino(sample[:2], encoder=encoder)

    def one_round() -> list[float]:
        return [
            1 / timed(command, "classify", gallery, queries[0]),
            *(
                count / timed(command, "classify", g, folder, "--format", "jsonl")
                for g in (gallery, fast)
            ),
            PEER_QUERIES / timed(peers.embed_with_openvino, sample),
            PEER_QUERIES / timed(peers.embed_with_openvino, sample, False, peers.SIGLIP2),
            PEER_QUERIES / timed(peers.embed_with_transformers, sample),
        ]

    single, default, quick, plain, siglip, torch = map(
        max, zip(*(one_round() for _ in range(rounds)), strict=True)
    )
    rates = [f"{rate:.1f} ({rate / plain:.1f}x)" for rate in (default, quick)]
    return [
        *rates,
        plain,
        siglip,
        torch,
        f"{adding:.0f} ({len(task.examples)})",
        one_more,
        1 / single,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--queries", type=int, default=1500)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print_header(
        "set", "default, images/s", "`--fast`, images/s", "OpenVINO", "SigLIP 2 in it",
        "transformers",
        "`add`, s (images)", "one more class, s", "one image, s",
    )  # fmt: skip
    for folder in options.folders:
        with tempfile.TemporaryDirectory() as scratch:
            print_row(folder.name, *measure(folder, Path(scratch), options.queries, options.rounds))


if __name__ == "__main__":
    main()
