"""What the routes share: the gallery, its inbox, the threads that work on them, and the metrics."""

import asyncio
import logging
import shlex
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import HTTPException, Query, UploadFile
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from seenbefore.cores import cores
from seenbefore.drift import DriftWatch
from seenbefore.gallery import Gallery, Item
from seenbefore.results import Info, Prediction
from seenbefore.service.schemas import Stage

Result = TypeVar("Result")
Find = Annotated[bool, Query(description="Take each subject that is found in a scene as an image")]
Part = Annotated[
    tuple[float, float, float, float] | None,
    Query(description="Four times: left, top, right and bottom, in fractions"),
]
Existing = Annotated[
    tuple[str, ...], Query(description="Classes that must still exist, so that none is made anew")
]
MOST_FILES = 500  # in one request
MOST_PIXELS = 64_000_000
RECENT = 0.01  # the weight of each answer in the share of unknowns
DRIFT_CHECKED_EVERY = 25  # answers
SECONDS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class LatestProgress:
    stage: Stage | None = None

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        self.stage = None if done == total else Stage(name=stage, done=done, total=total)


class AppState:
    def __init__(self, gallery: Gallery, collect: bool, progress: LatestProgress) -> None:
        self.progress = progress
        self.gallery, self.inbox, self.collect = gallery, gallery.inbox(), collect
        # Apart, so that a refit or a long review never holds up an answer.
        self.answering = ThreadPoolExecutor(cores() + 1)
        self._changing, self.reviewing = ThreadPoolExecutor(1), ThreadPoolExecutor(2)
        self.auditing, self._learning = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self.registry = registry = CollectorRegistry()
        self.seconds = Histogram(
            "seenbefore_classify_seconds",
            "From a whole upload to its answers",
            registry=registry,
            buckets=SECONDS,
        )
        self._answers = Counter("seenbefore_answers", "By kind", ["kind"], registry=registry)
        self._unknown_share = 0.0
        self._answered = 0
        Gauge(
            "seenbefore_unknown_share", "Of the last 100 or so answers", registry=registry
        ).set_function(lambda: self._unknown_share)
        self._watch, self._drifted = DriftWatch(), False
        Gauge(
            "seenbefore_drift", "1 while scores are far from the forecast", registry=registry
        ).set_function(lambda: self._drifted)

    async def change(self, work: Callable[[], Result], existing: Collection[str] = ()) -> Result:
        """One change at a time, and only while the gallery has those classes."""

        def checked() -> Result:
            if existing and (gone := {*existing} - {each.name for each in self.gallery.classes()}):
                raise outdated(f"{min(gone)!r} has been renamed or removed")
            try:
                return work()
            finally:
                self.progress.stage = None

        return await on(self._changing, checked)

    def waiting(self) -> list[int]:
        """The ids of the inbox's images, with those that an undo anywhere has given back."""
        self.inbox.settle(self.gallery.path)
        return self.inbox.ids()

    async def prepare(self, find: bool) -> None:
        """The finder may have to be learnt, and other answers must not wait for that."""
        if find:
            await on(self._learning, self.gallery.queries, [], find=True)

    def drift(self, info: Callable[[], Info]) -> str | None:
        """The warning for the last few hundred answers, if they call for one."""
        return self._watch.warning(info, shlex.quote(str(self.gallery.path)))

    def count(self, answer: Prediction) -> None:
        self._answers.labels("error" if answer.kind == "unreadable" else answer.kind).inc()
        if answer.nearest:
            self._answered += 1
            weight = max(RECENT, 1 / self._answered)
            self._unknown_share += weight * ((answer.label is None) - self._unknown_share)
            self._watch.note(answer)
            if self._answered % DRIFT_CHECKED_EVERY == 0:
                self.reviewing.submit(self._check_drift)  # it reads the gallery, which may be busy

    def _check_drift(self) -> None:
        if (warning := self.drift(self.gallery.info)) and not self._drifted:
            logging.getLogger("seenbefore").warning("%s", warning)
        self._drifted = bool(warning)


async def on(threads: Executor, work: Callable[..., Result], *given: Any, **named: Any) -> Result:
    return await asyncio.get_running_loop().run_in_executor(threads, partial(work, *given, **named))


def outdated(cause: str) -> HTTPException:
    return HTTPException(409, f"nothing was changed: {cause}")


def box_unless(find: bool, box: Part) -> Part:
    if find and box:
        raise HTTPException(422, "give a box or have subjects found, not both")
    return box


def uploaded(content: bytes, name: str | None) -> Item:
    """Bytes and a name to show: the name is never opened."""
    return Item(content, name=name or None, most_pixels=MOST_PIXELS)


def uploads(files: list[UploadFile], box: Part = None) -> Iterator[Item]:
    """Each is read only when its turn comes."""
    if len(files) > MOST_FILES:
        raise HTTPException(413, f"a request takes at most {MOST_FILES} files")
    return (uploaded(each.file.read(), each.filename).part(box) for each in files)
