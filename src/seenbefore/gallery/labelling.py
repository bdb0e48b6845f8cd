"""Tell each image's class from the folders that it lies in."""

import os
from dataclasses import dataclass
from pathlib import Path

from seenbefore.errors import SeenBeforeError
from seenbefore.gallery.groups import Groups
from seenbefore.gallery.names import GROUPS_FILE, as_text, clean
from seenbefore.gallery.results import Problem
from seenbefore.images.find import Found
from seenbefore.wording import listing

SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}
NO_CLASS = "it has no class: put it in a subfolder named after its class"


@dataclass(frozen=True)
class Labelled:
    found: Found
    place: str  # how messages refer to it
    label: str | None  # None: of no class
    source: str


def groups_in(folders: list[Path]) -> Groups:
    groups = Groups()
    for folder in folders:
        for name in sorted(os.listdir(folder)):
            if name.lower() == GROUPS_FILE:
                groups.read(folder / name)
    return groups


def all_as(found: list[Found], label: str | None) -> list[Labelled]:
    return [
        Labelled(each, _place(each, index), label, as_text("/".join(each.folders)))
        for index, each in enumerate(found)
    ]


def by_folder(
    found: list[Found], groups: Groups, hint: str = ""
) -> tuple[list[Labelled], list[Problem]]:
    """`hint` names another way to give a class."""
    images, problems = [], []
    for index, each in enumerate(found):
        place = _place(each, index)
        try:
            if isinstance(each.content, Path) and not os.path.lexists(each.content):
                raise SeenBeforeError("there is no such file or folder")
            if not each.folders:
                raise SeenBeforeError(NO_CLASS + hint)
            folder = clean(each.folders[0])
        except SeenBeforeError as error:
            problems.append(Problem(place, str(error)))
        else:
            name = groups.class_of_folder.get(folder, folder)
            images.append(Labelled(each, place, name, as_text("/".join(each.folders[1:]))))
    names = {each.label or "" for each in images}
    nested = all(each.source for each in images)
    if len(names) > 1 and nested and {name.lower() for name in names} <= SPLIT_NAMES:
        raise SeenBeforeError(
            f"{listing(sorted(names))} look like parts of a data set, not classes; name one of them"
        )
    return images, problems


def _place(found: Found, index: int) -> str:
    return found.path or f"image {index + 1}"
