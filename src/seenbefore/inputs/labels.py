"""Tell each item's class from its box's label, or from the folders that it lies in."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from seenbefore.errors import SeenBeforeError
from seenbefore.inputs.groups import Groups
from seenbefore.inputs.items import Item
from seenbefore.names import GROUPS_FILE, clean
from seenbefore.results import Problem
from seenbefore.wording import listing

SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}
NO_FOLDER = "it has no class: put it in a subfolder named after its class"
NO_LABEL = "it has no class: give its box a label"


def groups_in(folders: list[Path]) -> Groups:
    groups = Groups()
    for folder in folders:
        for name in sorted(os.listdir(folder)):
            if name.lower() == GROUPS_FILE:
                groups.read(folder / name)
    return groups


def labelled(
    items: Iterable[Item], groups: Groups, hint: str = ""
) -> tuple[list[Item], list[Problem]]:
    """The items with their classes, and those that have none. `hint` names another way to give
    a class."""
    named, problems = [], []
    for item in items:
        trail = item.folders if item.label is None else (item.label, *item.folders)
        try:
            if isinstance(item.content, Path) and not os.path.lexists(item.content):
                raise SeenBeforeError("there is no such file or folder")
            if not (trail and trail[0]):
                raise SeenBeforeError((NO_FOLDER if item.label is None else NO_LABEL) + hint)
            name = clean(trail[0])
        except SeenBeforeError as error:
            problems.append(Problem(str(item), str(error)))
        else:
            label = groups.class_of_folder.get(name, name)
            named.append(replace(item, label=label, folders=trail[1:]))
    names = {item.label or "" for item in named}
    nested = all(item.folders for item in named)
    if len(names) > 1 and nested and {name.lower() for name in names} <= SPLIT_NAMES:
        raise SeenBeforeError(
            f"{listing(sorted(names))} look like parts of a data set, not classes; name one of them"
        )
    return named, problems
