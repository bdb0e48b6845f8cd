"""Keep the cores busy without reading far ahead."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from itertools import chain, islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from seenbefore.cores import core_limit, cores

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 8  # more would only queue for the GIL

_blas_lock = threading.Lock()


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Generator[Result, None, None]:
    """A lazy `map` on threads. `Executor.map` would take in every item at once."""
    items, threads = iter(items), threads or min(MOST_THREADS, cores())
    first = list(islice(items, 2))
    if len(first) < 2:  # not worth a thread
        yield from map(work, first)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in chain(first, items):
            pending.append(pool.submit(work, item))
            while pending and (len(pending) > 2 * threads or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def within_core_limit(lanes: int) -> AbstractContextManager[object]:
    """For one image's work, whichever pool it is in. A network with more `lanes` is on a GPU."""
    most = core_limit()
    return _turns(most) if most and lanes <= most else nullcontext()


@cache
def _turns(count: int) -> threading.Semaphore:
    return threading.Semaphore(count)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def hold_blas_to_cores() -> None:
    """Left alone, it starts a thread for each of the host's cores."""
    if most := core_limit():
        with _blas_lock:
            _blas().limit(limits=most)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For small products beside a running encoder: idle BLAS threads spin and starve it.

    The limit is one for the process, and only the thread that set it can lift it. Others that
    come meanwhile share it.
    """
    with ExitStack() as held:
        if _blas_lock.acquire(blocking=False):
            held.callback(_blas_lock.release)
            held.enter_context(_blas().limit(limits=1))
        yield
