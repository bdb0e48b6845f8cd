"""How many cores to keep busy. The choice is the process's. It loads nothing slow."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from seenbefore.errors import SeenBeforeError

ROOT = Path("/")

_asked: int | None = None


def use_threads(count: int | None) -> None:
    """Keep at most so many cores busy; None takes all that the process may use. It counts for
    galleries that are opened later."""
    global _asked
    if count is not None and count < 1:
        raise SeenBeforeError(f"threads must be 1 or more, not {count}")
    _asked = count


def cores() -> int:
    return core_limit() or _present()


def core_limit() -> int | None:
    """The user's or the container's, if that is fewer than the cores that libraries see."""
    limit = _asked or quota(ROOT)
    return limit if limit and limit < _present() else None


def _present() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def quota(root: Path) -> int | None:
    """The tightest CPU quota of the process's cgroup and those above it, in cores, rounded up."""
    found = []
    for files in _quota_files(root):
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            share, period = map(int, " ".join(map(Path.read_text, files)).split())
            found += [math.ceil(share / period)] * (share > 0)
    return min(found, default=None)


def _quota_files(root: Path) -> Iterator[list[Path]]:
    """A container may be told its path on the host, and yet see its own cgroup at the top."""
    mount, listing = root / "sys/fs/cgroup", root / "proc/self/cgroup"
    for line in os.fsdecode(listing.read_bytes()).splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            if not controllers:  # version 2
                yield [mount / group / "cpu.max"]
            elif "cpu" in controllers.split(","):
                yield [mount / "cpu" / group / f"cpu.cfs_{n}_us" for n in ("quota", "period")]
