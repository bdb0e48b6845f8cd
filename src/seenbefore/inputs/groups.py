"""groups.csv: the group of each class, and its folder where the two names differ."""

from dataclasses import dataclass, field
from pathlib import Path

from seenbefore.errors import SeenBeforeError
from seenbefore.names import clean
from seenbefore.tables import read_table

COLUMNS = {"class": ("class", "class name", "label"), "group": ("group", "group name")}
MOST_CLASSES = 1_000_000


@dataclass
class Groups:
    of_class: dict[str, str | None] = field(default_factory=dict)
    class_of_folder: dict[str, str] = field(default_factory=dict)
    tables: list[Path] = field(default_factory=list)  # that were read

    def read(self, path: Path) -> None:
        self.tables.append(path)
        for line, row in read_table(path, COLUMNS, optional=["folder"]):
            try:
                if max(len(self.of_class), len(self.class_of_folder)) > MOST_CLASSES:
                    raise SeenBeforeError(f"a table of groups has at most {MOST_CLASSES:,} classes")
                name = clean(row["class"])
                if row.get("folder"):
                    self.class_of_folder[clean(row["folder"])] = name
                if row["group"]:
                    self.put(name, row["group"])
            except SeenBeforeError as error:
                raise SeenBeforeError(f"{path}, line {line}: {error}") from None

    def put(self, name: str, group: str) -> None:
        if self.of_class.setdefault(name, group := clean(group, "group")) != group:
            raise SeenBeforeError(f"{name!r} is in {self.of_class[name]!r} already")
