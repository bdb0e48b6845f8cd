"""What `classify` gives back."""

import os
from collections import deque
from collections.abc import Collection, Generator, Iterator
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from seenbefore.atomic import written_whole
from seenbefore.errors import SeenBeforeError
from seenbefore.files import PathLike, check_destination, make_folder, seen_from, user_path
from seenbefore.images.decode import Box
from seenbefore.inputs.items import Item
from seenbefore.inputs.stream import ItemStream
from seenbefore.outputs.documents import DOCUMENTS, Document
from seenbefore.outputs.frames import Tabular
from seenbefore.outputs.notebook import SHOWN, answers_sheet, pictured
from seenbefore.outputs.sorting import Sorter
from seenbefore.results import Prediction, flat


class Predictions(Iterator[Prediction], Tabular):
    """Answers in the order of the queries."""

    COLUMNS = "path", "label", "nearest", "score", "probability", "error"

    def __init__(
        self,
        answers: Iterator[Prediction],
        queries: ItemStream,
        sorter: Sorter | None,
        classes: Collection[str],
    ) -> None:
        self._answers, self._sorter, self._classes = answers, sorter, classes
        self.queries = queries  # those taken from here get no answer
        self._shown = deque[Prediction]()
        self._images: dict[tuple[int, Box | None], Item] = {}  # of those

    def __next__(self) -> Prediction:
        return pictured(self._shown.popleft() if self._shown else next(self._answers))

    def records(self) -> Iterator[dict[str, Any]]:
        """Of the answers that are still to come."""
        return (flat(answer.to_dict()) for answer in self)

    def _repr_png_(self) -> bytes | None:
        """The next answers with their images. They are still to come afterwards."""
        with self.queries.keeping(self._images):
            self._shown += islice(self._answers, SHOWN + 1 - len(self._shown))
        shown = list(self._shown)[:SHOWN]
        images = [self._images.get((answer.index, answer.box)) for answer in shown]
        return answers_sheet(shown, images, more=len(self._shown) > SHOWN)._repr_png_()

    def save(self, file: PathLike, format: str) -> None:
        """Write the answers that are still to come to a new file, as "coco" or "megadetector"."""
        deque(self.saving(file, format), maxlen=0)

    def saving(self, file: PathLike, format: str) -> Generator[Prediction, None, None]:
        """As `save`, and gives each answer too. The file appears after the last one."""
        if format not in DOCUMENTS:
            raise SeenBeforeError(f"there is no format {format!r}; use {' or '.join(DOCUMENTS)}")
        check_destination(path := user_path(file))
        if path.exists():
            raise SeenBeforeError(f"{path} already exists; delete it, or name another file")
        make_folder(path.parent)
        return self._saving(path, DOCUMENTS[format])

    def _saving(self, path: Path, kind: type[Document]) -> Generator[Prediction, None, None]:
        with (
            written_whole(path, new=True) as partial,
            partial.open("w") as file,
            TemporaryFile("w+") as spool,
        ):
            document, boxes = kind(file, spool, self._classes), self.queries.boxes
            for image, answers in groupby(map(_of_still, self), key=lambda answer: answer.path):
                if image is None:
                    raise SeenBeforeError("this format names files, and these images are in memory")
                own = list(answers)
                subjects = [answer for answer in own if answer.kind != "empty"]
                document.add(self._name(image, path), Path(image), subjects)
                yield from own
            for empty in boxes.empty() if boxes else ():
                document.add(self._name(empty, path), empty, [])
            document.finish()

    def _name(self, image: PathLike, output: Path) -> str:
        """From the one folder that was named, as other tools expect; or else from the output's."""
        root = Path(os.path.abspath(self.queries.only_folder or output.parent))
        return seen_from(root, Path(os.path.abspath(image))).as_posix()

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


def _of_still(answer: Prediction) -> Prediction:
    if answer.stills:
        raise SeenBeforeError("this format lists each image, and has no place for events")
    if answer.time is None:
        return answer
    return Prediction(answer.path, error="a clip, for which this format has no place; use CSV")
