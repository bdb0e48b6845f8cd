"""Share a long run of files among processes, since one Python process cannot feed a fast GPU.

A worker runs the same `Loader` on a chunk of the items, so its answers are the caller's own.
"""

import multiprocessing
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import cache, partial
from importlib.util import find_spec
from itertools import chain, groupby, islice
from pathlib import Path

from seenbefore.cores import cores
from seenbefore.encoders.runtime import devices
from seenbefore.errors import ImageError
from seenbefore.index.loader import Loader
from seenbefore.index.predictor import Predictor
from seenbefore.inputs.items import Item
from seenbefore.parallel import ordered_map
from seenbefore.progress import silent
from seenbefore.results import Prediction

TIMED_IMAGES, LEAST_RATE = 500, 100  # images a second; a slower run waits for the GPU or its reader
FEWEST_LEFT = 3000  # images; fewer are done before workers have started
CHUNK, MOST_WORKERS = 128, 8
IDLE_SECONDS = 60  # then a worker ends, even if its parent was killed
# loky would restart a worker that grows by 300 MB, as CUDA's libraries make it do.
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"}
Answerer = Callable[[Iterable[Item]], Iterator[Prediction]]


def worker_count() -> int:
    """Each holds its own copy of the networks on the GPU, and keeps about two cores busy."""
    if multiprocessing.parent_process():  # the user shares out the work already
        return 0
    count = min(MOST_WORKERS, cores() // 2)
    return count if count > 1 and devices.device() == "cuda" and find_spec("loky") else 0


def shared_out(
    here: Answerer, predictor: Predictor, items: Iterator[Item], top: int
) -> Iterator[Prediction]:
    """What `here` would answer, in order. It still answers whatever a worker cannot, and pixels
    that are in memory, which are too large to wait in chunks."""
    shared = partial(_of_files, here, predictor, top)
    for light, run in groupby(items, lambda item: isinstance(item.content, Path | ImageError)):
        yield from (shared if light else here)(run)


def _of_files(
    here: Answerer, predictor: Predictor, top: int, files: Iterator[Item]
) -> Iterator[Prediction]:
    start = time.monotonic()
    yield from here(islice(files, TIMED_IMAGES))
    quick = time.monotonic() - start < TIMED_IMAGES / LEAST_RATE
    ahead = list(islice(files, FEWEST_LEFT * quick))
    files, revision = chain(ahead, files), predictor.revision
    if len(ahead) < FEWEST_LEFT:
        yield from here(files)
        return
    work = partial(_answer, revision.path.absolute(), revision.id, devices.device(), top)
    yield from _with_workers(here, work, files, ahead[:CHUNK])


def _with_workers(
    here: Answerer,
    work: Callable[[list[Item]], list[Prediction]],
    files: Iterator[Item],
    practice: list[Item],
) -> Iterator[Prediction]:
    """Each worker warms up on the `practice`, while this process goes on."""
    from loky import ProcessPoolExecutor  # the standard one would run the user's script again

    count, given_up = worker_count(), threading.Event()

    def answers(chunk: list[Item]) -> Iterable[Prediction]:
        if not given_up.is_set():
            with suppress(Exception):  # such as a full GPU; a gallery's fault comes up `here` too
                if found := pool.submit(work, chunk).result():
                    return found
        given_up.set()
        return here(chunk)

    with ExitStack() as held:
        try:
            quiet = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
            pool = held.enter_context(
                ProcessPoolExecutor(count, timeout=IDLE_SECONDS, env=ENVIRONMENT, **quiet)
            )
            first, *_ = [pool.submit(work, practice) for _ in range(count)]
        except OSError:  # such as a container without shared memory
            yield from here(files)
            return
        yield from here(iter(lambda: None if first.done() else next(files, None), None))
        chunks = iter(lambda: list(islice(files, CHUNK)), [])
        yield from chain.from_iterable(
            held.enter_context(closing(ordered_map(answers, chunks, count + 1)))
        )


def _answer(
    path: Path, revision: tuple[int, str], device: str, top: int, chunk: list[Item]
) -> list[Prediction]:
    """In a worker. Nothing if the gallery had changed before it was read."""
    devices.use_device(device)
    loader, predictor = _loaded(path)
    same = predictor.revision.id == revision
    return list(loader.answers(predictor, chunk, None, top)) if same else []


@cache
def _loaded(path: Path) -> tuple[Loader, Predictor]:
    loader = Loader(path, silent)
    return loader, loader.predictor()
