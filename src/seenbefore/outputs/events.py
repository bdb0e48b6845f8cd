"""One answer for each class in a clip, or in a burst of stills."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from seenbefore.errors import ImageError
from seenbefore.images.decode import header
from seenbefore.results import Prediction


def by_clip(answers: Iterable[Prediction]) -> Iterator[Prediction]:
    """Answers for stills pass through, each as soon as it comes."""
    for clip, rows in groupby(answers, lambda row: None if row.time is None else row.index):
        yield from (iter if clip is None else _summary)(rows)


def by_event(answers: Iterable[Prediction], gap: float) -> Iterator[Prediction]:
    """Stills of one folder that follow each other within `gap` seconds are one event."""
    for _, numbered in groupby(_numbered(answers, gap), lambda each: each[0]):
        rows = [row for _, row in numbered]
        if rows[0].time is not None or rows[0].path is None:
            yield from rows
        else:
            stills = tuple({row.index: row.path or "" for row in rows}.values())
            yield from (replace(row, stills=stills) for row in _summary(rows))


def _numbered(answers: Iterable[Prediction], gap: float) -> Iterator[tuple[int, Prediction]]:
    """Each with the number of its event. A still without a capture time is an event alone."""
    event, last_folder, last_time = 0, None, None
    for _, (first, *others) in groupby(answers, lambda row: row.index):
        time, folder = None, os.path.dirname(first.path or "")
        with suppress(ImageError):
            time = header(Path(first.path)).taken if first.path and first.time is None else None
        follows = time is not None and last_time is not None and abs(time - last_time) <= gap
        event += not (follows and folder == last_folder)
        last_folder, last_time = folder, time
        taken = None if time is None else datetime.fromtimestamp(time, UTC).isoformat()[:19]
        yield from ((event, replace(row, taken=taken)) for row in (first, *others))


def _summary(rows: Iterable[Prediction]) -> list[Prediction]:
    """The best row for each class and for unknown, in order of appearance, and then any errors."""
    best: dict[str | None, Prediction] = {}
    frames, failed, empty = Counter[str | None](), list[Prediction](), list[Prediction]()
    for _, own in groupby(rows, lambda row: (row.index, row.time)):
        shown = set()
        for row in own:
            if row.error:
                failed.append(row)
            elif row.kind == "empty":
                empty = empty or [row]
            else:
                best[row.label] = max(best.get(row.label, row), row, key=_merit)
                shown.add(row.label)
        frames.update(shown)
    # A subject that moves gives poor frames too, which fall just short of its class.
    if (unknown := best.get(None)) and unknown.unsure and unknown.nearest in best:
        del best[None]
    found = [replace(row, frames=frames[label]) for label, row in best.items()]
    return [*(found or empty), *failed]


def _merit(row: Prediction) -> tuple[bool, float, float]:
    """Of an unknown, the frame that is most surely of a subject, and then most surely unknown."""
    if row.label:
        return not row.unsure, row.probability or 0, row.score or 0
    confidence = row.detection.confidence if row.detection else None
    return not row.unsure, confidence or 0, -(row.score or 0)
