"""What `classify` gives back."""

from collections.abc import Iterator

from seenbefore.inputs.stream import ItemStream
from seenbefore.outputs.sorting import Sorter
from seenbefore.results import Prediction


class Predictions(Iterator[Prediction]):
    """Answers in the order of the queries."""

    def __init__(
        self, answers: Iterator[Prediction], queries: ItemStream, sorter: Sorter | None
    ) -> None:
        self._answers, self._sorter = answers, sorter
        self.queries = queries  # those taken from here get no answer

    def __next__(self) -> Prediction:
        return next(self._answers)

    @property
    def skipped(self) -> int:
        """How many files in the folders so far were not images."""
        return self.queries.skipped

    @property
    def boxless(self) -> int:
        """How many images so far had no box, and so no answer."""
        return self.queries.boxless

    @property
    def unlisted(self) -> int:
        """How many of those the file of boxes does not even list."""
        return self.queries.unlisted

    @property
    def unmatched(self) -> int:
        """How many images that have boxes have not been among the queries."""
        return self.queries.unmatched

    @property
    def sorted_before(self) -> int:
        """How many images so far were passed over, since they lay in the folder of an answer."""
        return self._sorter.sorted_before if self._sorter else 0
