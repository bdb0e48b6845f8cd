"""What `classify` is asked about, and what it gives back."""

from collections.abc import Iterator
from pathlib import Path

from seenbefore.gallery.folders import Sorter
from seenbefore.gallery.results import Prediction
from seenbefore.images.boxes import Boxes
from seenbefore.images.find import Finder, Found, Images


class Queries(Iterator[Found]):
    """The images, or with a file of `boxes` their boxes, less the copies that `sorter` made."""

    def __init__(self, images: Images, boxes: Path | None, sorter: Sorter | None) -> None:
        self.finder, self.boxes = Finder(sorter), Boxes(boxes) if boxes else None
        self._found = self.finder.find(images)
        if self.boxes:
            self._found = (image for image, _ in self.boxes.cut(self._found))

    def __next__(self) -> Found:
        return next(self._found)


class Predictions(Iterator[Prediction]):
    """Answers in the order of the queries."""

    def __init__(
        self, answers: Iterator[Prediction], queries: Queries, sorter: Sorter | None
    ) -> None:
        self._answers, self._sorter = answers, sorter
        self.queries = queries  # those taken from here get no answer

    def __next__(self) -> Prediction:
        return next(self._answers)

    @property
    def skipped(self) -> int:
        """How many files in the folders so far were not images."""
        return self.queries.finder.skipped

    @property
    def boxless(self) -> int:
        """How many images so far had no box, and so no answer."""
        return self.queries.boxes.boxless if self.queries.boxes else 0

    @property
    def unmatched(self) -> int:
        """How many images that have boxes have not been among the queries."""
        return self.queries.boxes.unmatched if self.queries.boxes else 0

    @property
    def sorted_before(self) -> int:
        """How many images so far were passed over, since they lay in the folder of an answer."""
        return self._sorter.sorted_before if self._sorter else 0
