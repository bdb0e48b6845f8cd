"""groups.csv: the group of each class, and its folder where the two names differ."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection

from seenbefore.errors import SeenBeforeError
from seenbefore.gallery.names import clean
from seenbefore.store import catalogue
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
                    group = clean(row["group"], "group")
                    if self.of_class.setdefault(name, group) != group:
                        raise SeenBeforeError(f"{name!r} is in {self.of_class[name]!r} already")
            except SeenBeforeError as error:
                raise SeenBeforeError(f"{path}, line {line}: {error}") from None

    def apply(self, database: Connection) -> tuple[int, list[str]]:
        """The number of classes that changed group, and the names that matched no class."""
        classes = catalogue.classes(database)
        spellings: dict[str, dict[str, int]] = defaultdict(dict)
        for class_id, row in classes.items():
            spellings[row.name.casefold()][row.name] = class_id
        changed, unmatched = 0, []
        for name, group in self.of_class.items():
            alike = spellings.get(name.casefold(), {})
            # Case is forgiven unless it tells two classes, or two rows, apart.
            forgiven = len(alike) == 1 and not any(each in self.of_class for each in alike)
            match = alike.get(name) or (next(iter(alike.values())) if forgiven else None)
            if match is None:
                unmatched.append(name)
            elif classes[match].group != group:
                catalogue.put_class(database, match, classes[match]._replace(group=group))
                changed += 1
        return changed, unmatched
