"""Copy each query into the folder of its answer."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from seenbefore.atomic import sweep_partials
from seenbefore.files import identity, make_folder
from seenbefore.inputs.items import Item
from seenbefore.names import UNKNOWN_FOLDER, folder_names
from seenbefore.outputs.folders import copy_into
from seenbefore.results import Prediction

PROVISIONAL_MARK = " (provisional)"


class Sorter:
    def __init__(self, folder: Path, names: Collection[str]) -> None:
        make_folder(folder)
        self.folder, self.sorted_before = folder, 0
        self._folders = folder_names(names)
        self._copies = Counter[str]()  # by folder; those of this run
        answers = [*self._folders.values(), UNKNOWN_FOLDER]
        self._answers = {
            name.casefold(): name for each in answers for name in (each, each + PROVISIONAL_MARK)
        }

    def __call__(self, prediction: Prediction) -> Prediction:
        if prediction.error:
            return prediction
        if prediction.path is None:
            return replace(prediction, error="only files can be sorted into folders")
        name = UNKNOWN_FOLDER
        if label := prediction.label:
            if label not in self._folders:  # another program has added it meanwhile
                self._folders |= folder_names([label], taken=self._folders.values())
            name = self._folders[label] + PROVISIONAL_MARK * prediction.provisional
        if name not in self._copies:
            self._answers[name.casefold()] = name
            sweep_partials(self.folder / name)
        self._copies[name] += copy_into(self.folder / name, Item(Path(prediction.path)))
        return prediction

    def wrote(self, file: Path) -> bool:
        """Whether it lies in the folder of an answer. All else in `folder` is the user's own."""
        name = self._answers.get(file.parent.name.casefold())
        if name is None or identity(file.parent) != identity(self.folder / name):
            return False
        if self._copies[name]:
            self._copies[name] -= 1
        else:
            self.sorted_before += 1
        return True
