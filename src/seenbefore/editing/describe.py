"""Give classes descriptions; one that the gallery lacks is made, with no example."""

from sqlite3 import Connection

from seenbefore.inputs.descriptions import GivenDescriptions
from seenbefore.store import catalogue


def set_descriptions(database: Connection, given: GivenDescriptions) -> tuple[list[str], int]:
    """The classes that changed, and the number of new descriptions of no class."""
    classes = {row.name: row for row in catalogue.classes(database).values()}
    changed = []
    for name, text in given.of_class.items():
        if name not in classes or text not in (None, classes[name].description):
            catalogue.describe(database, catalogue.ensure_class(database, name), text or name)
            changed.append(name)
    held = catalogue.negative_descriptions(database)
    if new := [text for text in dict.fromkeys(given.of_no_class) if text not in held]:
        catalogue.put_negative_descriptions(database, [*held, *new])
    return changed, len(new)
