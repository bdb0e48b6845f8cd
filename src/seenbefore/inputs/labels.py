"""Tell each item's class: from labels that were given, from its box, or from its folders."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from seenbefore.errors import SeenBeforeError
from seenbefore.inputs.given_labels import GivenLabels, Labelled
from seenbefore.inputs.groups import Groups
from seenbefore.inputs.items import Item
from seenbefore.inputs.levels import check_top_level
from seenbefore.names import GROUPS_FILE, as_text, clean
from seenbefore.results import Problem

NO_FOLDER = "it has no class: put it in a subfolder named after its class"
NO_LABEL = "it has no class: give its box a label"


def groups_in(folders: list[Path]) -> Groups:
    groups = Groups()
    for folder in folders:
        for name in sorted(os.listdir(folder)):
            if name.lower() == GROUPS_FILE:
                groups.read(folder / name)
    return groups


@dataclass(frozen=True)
class Labeller:
    given: GivenLabels | None = None
    level: int | None = None  # of the folders that are classes, from 1
    known: Callable[[], Collection[str]] = tuple  # the gallery's classes, which settle a doubt

    def __post_init__(self) -> None:
        if self.level is not None and (self.given or self.level < 1):
            raise SeenBeforeError("a level counts from 1, and is for classes that are folders")

    def __call__(
        self, items: list[Item], roots: list[Path], groups: Groups, hint: str = ""
    ) -> Labelled:
        """`hint` names another way to give a class."""
        if self.given:
            return self.given.labelled(items, roots, groups)
        if not self.level:
            trails = {tuple(map(as_text, item.folders)) for item in items if item.label is None}
            known = {*self.known(), *groups.of_class, *groups.class_of_folder}
            check_top_level(trails, roots[0] if roots else Path(), known)
        done, level = Labelled(), self.level or 1
        for item in items:
            trail = list(item.folders)
            try:
                if isinstance(item.content, Path) and not os.path.lexists(item.content):
                    raise SeenBeforeError("there is no such file or folder")
                if item.label == "" or (item.label is None and len(trail) < level):
                    raise SeenBeforeError((NO_FOLDER if item.label is None else NO_LABEL) + hint)
                name = clean(item.label or trail.pop(level - 1))
            except SeenBeforeError as error:
                done.failed.append(Problem(str(item), str(error)))
            else:
                label = groups.class_of_folder.get(name, name)
                done.items.append(replace(item, label=label, folders=tuple(trail)))
        return done
