"""What `classify` is asked about, and what it gives back."""

from collections.abc import Iterator
from pathlib import Path

from seenbefore.gallery.results import Prediction
from seenbefore.images.boxes import Boxes
from seenbefore.images.find import Finder, Found, Images


class Queries(Iterator[Found]):
    """The images, or with a file of `boxes` their boxes. The folder `excluded` is passed by."""

    def __init__(self, images: Images, boxes: Path | None, excluded: Path | None) -> None:
        self._finder = Finder(excluded.resolve() if excluded else None)
        self._boxes = Boxes(boxes) if boxes else None
        self._found = self._finder.find(images)
        if self._boxes:
            self._found = (image for image, _ in self._boxes.cut(self._found))

    def __next__(self) -> Found:
        return next(self._found)

    @property
    def skipped(self) -> int:
        return self._finder.skipped

    @property
    def boxless(self) -> int:
        return self._boxes.boxless if self._boxes else 0


class Predictions(Iterator[Prediction]):
    """Answers in the order of the queries, worked out as they are asked for."""

    def __init__(self, answers: Iterator[Prediction], queries: Queries) -> None:
        self._answers, self._queries = answers, queries

    def __next__(self) -> Prediction:
        return next(self._answers)

    @property
    def skipped(self) -> int:
        """How many files in the folders so far were not images."""
        return self._queries.skipped

    @property
    def boxless(self) -> int:
        """How many images so far had no box, and so no answer."""
        return self._queries.boxless
