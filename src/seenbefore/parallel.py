"""Keep the cores busy without reading far ahead."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = min(8, os.cpu_count() or 1)  # more would only queue for the GIL

_blas_lock = threading.Lock()


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """A lazy `map` on threads. `Executor.map` would take in every item at once."""
    items = iter(items)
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


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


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
