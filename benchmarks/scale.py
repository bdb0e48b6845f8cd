"""Large galleries and large photos. Each timing is of a whole process."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from tasks import Task, classes_of, copy_by_class, print_header, print_row, run_part

from seenbefore import Gallery
from seenbefore.encoders.features import Embedding
from seenbefore.images.reduced import ReducedCopy
from seenbefore.index.refit import refit
from seenbefore.progress import silent
from seenbefore.scoring.roc import oscr
from seenbefore.store import catalogue, state
from seenbefore.store.database import writing
from seenbefore.synthetic import write_plates

EXAMPLES, QUERIES = 20, 1000
# A child's own account: the system's includes what its parent held when it began.
PEAK = """
import atexit, sys
from seenbefore.cli import main
status = lambda: open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
atexit.register(lambda: print("peak", status(), file=sys.stderr))
main()
"""


def timed(*arguments: object) -> tuple[float, int]:
    """Seconds, and peak memory in MB."""
    start, command = time.perf_counter(), [sys.executable, "-c", PEAK, *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return time.perf_counter() - start, int(done.stderr.rpartition(b"peak")[2].split()[0]) // 1000


def pad(path: Path, classes: int) -> None:
    """Made-up classes with the real ones' width and spread. They share one tiny image."""
    random = np.random.default_rng(classes)
    with writing(path) as database:
        real = catalogue.embedded(database, list(catalogue.classes(database))[:50])
        mean, spread = real.vectors.mean(axis=0), real.vectors.std(axis=0)
        Image.new("RGB", (8, 8)).save(tiny := path.with_suffix(".png"))
        file = tiny.read_bytes()
        for number in range(len(catalogue.classes(database)), classes):
            label = catalogue.ensure_class(database, f"made-up {number}")
            noise = random.standard_normal((EXAMPLES + 1, len(mean)), np.float32)
            for vector in mean + spread * (0.8 * noise[0] + 0.6 * noise[1:]):
                image = ReducedCopy(os.urandom(32), os.urandom(32), os.urandom(576), file)
                example = catalogue.insert_example(database, label, "", "", image)
                patches = None if real.patches is None else real.patches[example % len(real)]
                catalogue.put_embedding(database, example, Embedding(vector, patches, 1.0))
        state.put_tuning(database, replace(state.tuning(database), examples=classes * EXAMPLES))
        refit(database, silent)


def galleries(folder: Path, work: Path) -> None:
    task, path = Task.read(folder, 5), work / "gallery"
    Gallery(path).add(copy_by_class(task.examples, work / "examples"))
    size = path.stat().st_size / len(task.examples) / 1000
    print(f"{folder.name}: {size:.0f} kB for each real example")
    queries, new = (
        (task.queries * QUERIES)[:QUERIES],
        np.array(task.queries)[~task.known][:EXAMPLES],
    )
    print_header(
        "classes",
        "one image, s",
        "add, s",
        "remove, s",
        "images/s",
        "peak MB",
        "kB an example, less its image",
    )
    for classes in (100, 1000, 10_000):
        pad(path, classes)
        one, many = timed("classify", path, queries[0]), timed("classify", path, *queries)
        added, removed = (
            timed("add", path, *new, "--label", "new"),
            timed("remove", path, "--label", "new", "-y"),
        )
        size = path.stat().st_size / sum(Gallery(path).info().classes.values()) / 1000
        peak = max(each[1] for each in (many, added, removed))
        print_row(
            classes, one[0], added[0], removed[0], round(QUERIES / (many[0] - one[0])), peak, size
        )


def photos(folder: Path, work: Path) -> None:
    """Enlarged to 4000x3000, with grain, so that each is about 4 MB as a camera's is."""
    task, random = Task.read(folder, 5), np.random.default_rng(0)
    Gallery(work / "gallery").add(copy_by_class(task.examples[:100], work / "examples"))
    grain = random.normal(0, 6, (3000, 4000, 1)).astype(np.int16)
    for number, path in enumerate(task.queries[:10]):
        large = np.asarray(Image.open(path).convert("RGB").resize((4000, 3000))) + grain
        Image.fromarray(large.clip(0, 255).astype(np.uint8)).save(
            work / f"{number}.jpg", quality=92
        )
    files = sorted(work.glob("*.jpg"))
    seconds, peak = timed("classify", work / "gallery", *files * 20)
    print_header("MB a photo", "photos/s", "peak MB")
    print_row(files[0].stat().st_size / 10**6, 200 / seconds, peak)


def drawn(folder: Path, work: Path) -> None:
    """Eight examples a class; a fifth of the designs, look-alikes of the others, are unknown."""
    print_header(
        "classes",
        "add, s",
        "accuracy",
        "OSCR",
        "known accepted",
        "its forecast",
        "unknown rejected",
        "at best",
    )
    for classes in (100, 1000):
        write_plates(
            data := work / str(classes), classes * 5 // 4, classes // 4, 8, max(1, 400 // classes)
        )
        task, gallery = Task.read(data, 8), Gallery(data / "gallery")
        seconds = timed("add", gallery.path, copy_by_class(task.examples, data / "examples"))[0]
        answers, known, expected = (
            list(gallery.classify(task.queries)),
            task.known,
            gallery.info().expected,
        )
        scores, accepted = (
            np.array([a.score for a in answers]),
            np.array([bool(a.label) for a in answers]),
        )
        named = (classes_of(task.queries) == [answer.nearest for answer in answers])[known]
        shares = (
            named.mean(), oscr(scores[known], named, scores[~known]),
            accepted[known].mean(), expected.known_accepted,
            1 - accepted[~known].mean(), expected.unknown_rejected,
        )  # fmt: skip
        print_row(classes, round(seconds), *(100 * share for share in shares))


def ray(folder: Path, work: Path) -> None:
    task = Task.read(folder, 5)
    Gallery(work / "gallery").add(copy_by_class(task.examples, work / "examples"))
    print_header("images", "one process, s", "--ray local, s")
    for count in (100, 3000):
        files = ["classify", work / "gallery", *(task.queries * count)[:count]]
        print_row(
            count, timed(*files)[0], timed(*files, "--ray", "local", "-o", work / str(count))[0]
        )


if __name__ == "__main__":
    run_part(__doc__, galleries, photos, drawn, ray)
