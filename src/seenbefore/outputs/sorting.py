"""Copy each query, or its crop, into the folder of its answer."""

import io
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from seenbefore.errors import ImageError
from seenbefore.files import identity
from seenbefore.images.decode import encode
from seenbefore.inputs.items import Item
from seenbefore.names import EMPTY_FOLDER, UNKNOWN_FOLDER, folder_names
from seenbefore.outputs.folders import (
    OutputFolder,
    copy_into,
    picture_of,
    stem_of,
    suffix_of,
    write_new,
)
from seenbefore.results import Prediction

PROVISIONAL_MARK = " (provisional)"


class Sorter(OutputFolder):
    def __init__(self, folder: Path, names: Collection[str], crops: bool) -> None:
        super().__init__(folder)
        self.sorted_before, self._crops, self._copies = 0, crops, Counter[str]()  # of this run
        self._last: tuple[str, ...] = ()  # the files that were sorted last
        self._last_names = set[str]()  # of the folders that they went to
        self._folders = folder_names(names)
        answers = [*self._folders.values(), UNKNOWN_FOLDER, EMPTY_FOLDER]
        self._answers = {
            name.casefold(): name for each in answers for name in (each, each + PROVISIONAL_MARK)
        }

    def __call__(self, prediction: Prediction) -> Prediction:
        empty = prediction.kind == "empty"
        if prediction.error or (empty and self._crops):
            return prediction
        if prediction.path is None:
            return replace(prediction, error="only files can be sorted into folders")
        name = EMPTY_FOLDER if empty else UNKNOWN_FOLDER
        if label := prediction.label:
            if label not in self._folders:  # another program has added it meanwhile
                self._folders |= folder_names([label], taken=self._folders.values())
            name = self._folders[label] + PROVISIONAL_MARK * prediction.provisional
        self._answers[name.casefold()] = name
        place = self.below(name, *prediction.folders)
        if not self._crops:
            files = prediction.stills or (prediction.path,)
            if files != self._last:
                self._last, self._last_names = files, set[str]()
            if name not in self._last_names:  # a clip has many rows, and is slow to compare
                self._last_names.add(name)
                self._copies[name] += sum(copy_into(place, Item(Path(file))) for file in files)
            return prediction
        try:
            content = encode(picture_of(prediction).decode(side=math.inf))
        except ImageError as error:
            return replace(prediction, error=str(error))
        corner = "-{:02.0f}x{:02.0f}".format(*(100 * edge for edge in prediction.box or (0, 0)))
        file = place / f"{stem_of(prediction)}{corner}{suffix_of(content)}"
        self._copies[name] += write_new(file, io.BytesIO(content))
        return prediction

    def wrote(self, file: Path, depth: int) -> bool:
        """Whether it lies in the folder of an answer. All else in `folder` is the user's own."""
        for parent in file.parents[:depth]:
            name = self._answers.get(parent.name.casefold())
            if name is not None and identity(parent) == identity(self.folder / name):
                self.sorted_before += not self._copies[name]
                self._copies[name] -= bool(self._copies[name])
                return True
        return False
