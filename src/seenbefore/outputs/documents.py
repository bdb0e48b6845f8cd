"""Write answers in the JSON of other tools: COCO's, and MegaDetector's with classifications.

Each image is written as it comes, so memory does not grow with their number.
"""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.images.decode import full_size
from seenbefore.names import UNKNOWN_FOLDER as UNKNOWN
from seenbefore.results import Detection, Prediction

WHOLE, UNDETECTED = (0, 0, 1, 1), Detection(None, None)
CATEGORIES = {"animal": "1", "person": "2", "vehicle": "3"}
FORMAT_VERSION = "1.4"  # of MegaDetector's


class _List:
    def __init__(self, file: TextIO) -> None:
        self._file, self.length = file, 0

    def append(self, entry: Mapping[str, Any]) -> None:
        self._file.write(",\n" * bool(self.length) + json.dumps(entry))
        self.length += 1


class Document(ABC):
    def __init__(self, file: TextIO, spool: TextIO, classes: Iterable[str]) -> None:
        """The `spool` holds what must come after the images."""
        self._file, self._spool = file, spool
        self._images, self._later = _List(file), _List(spool)
        self._ids = {name: number for number, name in enumerate([None, *sorted(classes)], start=1)}
        file.write('{"images": [\n')

    @abstractmethod
    def add(self, name: str, path: Path, answers: list[Prediction]) -> None:
        """One image, with all its answers."""

    @abstractmethod
    def finish(self) -> None: ...

    def _id(self, label: str | None) -> int:
        return self._ids.setdefault(label, len(self._ids) + 1)

    def _names(self) -> dict[int, str]:
        """A class that is called "unknown" must not pass for the answer."""
        special = {None: UNKNOWN, UNKNOWN: f"{UNKNOWN} (class)"}
        return {number: special.get(name) or str(name) for name, number in self._ids.items()}

    def _close(self, **rest: object) -> None:
        self._file.write(f"\n],\n{json.dumps(rest, indent=1)[2:]}\n")


class Coco(Document):
    def add(self, name: str, path: Path, answers: list[Prediction]) -> None:
        """The format has no place for an image that cannot be read."""
        if _failed(answers):
            return
        with suppress(ImageError):
            (width, height), image = full_size(path), self._images.length + 1
            self._images.append({"id": image, "file_name": name, "width": width, "height": height})
            for answer in answers:
                if not answer.error:
                    self._later.append(self._annotation(answer, image, (width, height)))

    def _annotation(self, answer: Prediction, image: int, size: tuple[int, int]) -> dict[str, Any]:
        bbox = [round(share * side, 2) for share, side in zip(_span(answer), size * 2, strict=True)]
        return {
            "id": self._later.length + 1,
            "image_id": image,
            "category_id": self._id(answer.label),
            "bbox": bbox,
            "area": round(bbox[2] * bbox[3], 2),
            "iscrowd": 0,
            "score": _probability(answer),
        }

    def finish(self) -> None:
        self._file.write('\n],\n"annotations": [\n')
        self._spool.seek(0)
        shutil.copyfileobj(self._spool, self._file)
        categories = [{"id": number, "name": name} for number, name in self._names().items()]
        self._close(categories=categories, info={"description": "Answers of seenbefore"})


class MegaDetector(Document):
    def add(self, name: str, path: Path, answers: list[Prediction]) -> None:
        if _failed(answers):
            self._images.append({"file": name, "failure": answers[0].error, "detections": None})
        else:
            self._images.append({"file": name, "detections": list(map(self._detection, answers))})

    def _detection(self, answer: Prediction) -> dict[str, Any]:
        kind, confidence = answer.detection or UNDETECTED
        entry: dict[str, Any] = {
            "category": CATEGORIES[kind or "animal"],
            "conf": 1.0 if confidence is None else min(confidence, 1.0),
            "bbox": [round(share, 5) for share in _span(answer)],
        }
        if kind in (None, "animal") and not answer.error:
            entry["classifications"] = [[str(self._id(answer.label)), _probability(answer)]]
        return entry

    def finish(self) -> None:
        self._close(
            detection_categories={number: kind for kind, number in CATEGORIES.items()},
            classification_categories=self._names(),
            info={"format_version": FORMAT_VERSION, "classifier": "seenbefore"},
        )


DOCUMENTS: dict[str, type[Document]] = {"coco": Coco, "megadetector": MegaDetector}


def _failed(answers: list[Prediction]) -> bool:
    return bool(answers) and all(answer.error for answer in answers)


def _span(answer: Prediction) -> list[float]:
    left, top, right, bottom = map(float, answer.box or WHOLE)
    return [left, top, right - left, bottom - top]


def _probability(answer: Prediction) -> float:
    if answer.probability is None:
        raise SeenBeforeError("this format needs probabilities, which the gallery gets from tune")
    return round(answer.probability, 4)
