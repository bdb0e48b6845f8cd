"""Time the command as a whole process, beside peers that are loaded, warm and only embed.

The time of `add` includes compiling its graphs, unless this machine has made such a gallery before.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import peers
from tasks import Task, copy_by_class, print_header, print_row

PEER_QUERIES, SHOTS = 64, 5
PEERS = {
    "DINOv2-small, OpenVINO": peers.embed_with_openvino,
    "the same, ONNX Runtime": peers.embed_with_onnx_runtime,
    "the same, transformers": peers.embed_with_transformers,
    "SigLIP 2, OpenVINO": partial(peers.embed_with_openvino, encoder=peers.SIGLIP2),
    "SigLIP 2, ONNX Runtime": partial(peers.embed_with_onnx_runtime, encoder=peers.SIGLIP2),
}


def command(*arguments: object) -> None:
    line = [sys.executable, "-m", "seenbefore", *map(str, arguments)]
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def timed(job: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def measure(root: Path, scratch: Path, count: int, rounds: int) -> list[object]:
    task, gallery, fast = Task.read(root, SHOTS), scratch / "gallery", scratch / "fast"
    examples = copy_by_class(task.examples, scratch / "examples")
    adding = timed(command, "add", gallery, examples)
    shutil.copyfile(gallery, fast)
    command("tune", fast, "--fast")

    queries = list(itertools.islice(itertools.cycle(task.queries), count))
    folder = scratch / "queries"
    folder.mkdir()
    for number, path in enumerate(queries):
        os.symlink(path.resolve(), folder / f"{number}{path.suffix}")
    sample = queries[:PEER_QUERIES]
    for embed in PEERS.values():  # loads it
        embed(sample[:4])

    def one_round() -> list[float]:
        return [
            1 / timed(command, "classify", gallery, queries[0]),
            *(
                count / timed(command, "classify", g, folder, "--format", "jsonl")
                for g in (gallery, fast)
            ),
            *(PEER_QUERIES / timed(embed, sample) for embed in PEERS.values()),
        ]

    single, *rates = map(max, zip(*(one_round() for _ in range(rounds)), strict=True))
    return [*rates, f"{adding:.0f} ({len(task.examples)})", 1 / single]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--queries", type=int, default=1500)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print_header("set", "default", "`--fast`", *PEERS, "`add`, s (images)", "one image, s")
    for folder in options.folders:
        with tempfile.TemporaryDirectory() as scratch:
            print_row(folder.name, *measure(folder, Path(scratch), options.queries, options.rounds))


if __name__ == "__main__":
    main()
