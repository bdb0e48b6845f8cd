"""Put classes into groups."""

from collections import defaultdict
from collections.abc import Mapping
from sqlite3 import Connection

from seenbefore.store import catalogue


def set_groups(database: Connection, groups: Mapping[str, str | None]) -> tuple[int, list[str]]:
    """The number of classes that changed group, and the names that matched no class."""
    classes = catalogue.classes(database)
    spellings: dict[str, dict[str, int]] = defaultdict(dict)
    for class_id, row in classes.items():
        spellings[row.name.casefold()][row.name] = class_id
    changed, unmatched = 0, []
    for name, group in groups.items():
        alike = spellings.get(name.casefold(), {})
        # Case is forgiven unless it tells two classes, or two rows, apart.
        forgiven = len(alike) == 1 and not any(each in groups for each in alike)
        match = alike.get(name) or (next(iter(alike.values())) if forgiven else None)
        if match is None:
            unmatched.append(name)
        elif classes[match].group != group:
            catalogue.put_class(database, match, classes[match]._replace(group=group))
            changed += 1
    return changed, unmatched
