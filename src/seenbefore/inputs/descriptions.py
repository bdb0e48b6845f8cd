"""Descriptions as users give them: one for a label, a mapping, or a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike as OsPathLike

from seenbefore import priors
from seenbefore.errors import SeenBeforeError
from seenbefore.files import PathLike, user_path
from seenbefore.names import clean, clean_description
from seenbefore.tables import Columns, read_list, read_table

OWN_CLASS = {"class": ("class", "class name", "label", "name")}
DESCRIPTION = {"description": ("description",)}
CLASS: list[Columns] = [
    OWN_CLASS | DESCRIPTION,
    # In a checklist of species, "class" is the taxonomic one.
    *({"class": (name,)} for name in ("common name", "english name", "species")),
    OWN_CLASS,
    *({"class": (name,)} for name in ("product name", "product", "scientific name", "category")),
]
Given = PathLike | Mapping[str, str] | Sequence[str]


@dataclass
class GivenDescriptions:
    of_class: dict[str, str | None] = field(default_factory=dict)  # None: its name will do
    groups: dict[str, str | None] = field(default_factory=dict)
    of_no_class: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, describe: str | None, given: Given | None, label: str | None, unknown: bool
    ) -> "GivenDescriptions":
        """With `unknown`, all of them are of no class. A plain list holds names."""
        found = cls()
        if describe is not None and not (label or unknown):
            raise SeenBeforeError("a description needs its class; give --label NAME, or --unknown")
        if describe is not None:
            found._put(label, clean_description(describe))
        for place, row in _rows(() if given is None else given, unknown):
            try:
                text = row.get("description") and clean_description(row["description"])
                if unknown and text:
                    found._put(None, text)
                elif not unknown:
                    found._put(name := clean(row["class"]), text or None)
                    found.groups |= {name: clean(row["group"], "group")} if row.get("group") else {}
            except SeenBeforeError as error:
                raise SeenBeforeError(f"{place}{error}") from None
        if given is not None and not found:
            raise SeenBeforeError(f"there is no class or description in {given}")
        return found

    def _put(self, name: str | None, text: str | None) -> None:
        if max(len(self.of_class), len(self.of_no_class)) >= priors.MOST_NAMED:
            raise SeenBeforeError(f"give at most {priors.MOST_NAMED:,} descriptions")
        if name is None:
            self.of_no_class.append(text or "")
        elif self.of_class.setdefault(name, text) != text:
            raise SeenBeforeError(f"{name!r} has another description already")

    def __bool__(self) -> bool:
        return bool(self.of_class or self.of_no_class)


def _rows(given: Given, unknown: bool) -> Iterator[tuple[str, dict[str, str]]]:
    """Each with the words that place it in a message."""
    column = "description" if unknown else "class"
    if isinstance(given, str | OsPathLike):
        path = user_path(given)
        rows = read_table(path, DESCRIPTION if unknown else CLASS, ["description", "group"])
        if path.suffix.lower() == ".txt":
            lines = list(islice(read_list(path), priors.MOST_NAMED + 1))
            if not any(cells[1:] for _, cells in lines):
                rows = ((line, {column: text}) for line, (text,) in lines)
        yield from ((f"{path}, line {line}: ", row) for line, row in rows if any(row.values()))
    elif isinstance(given, Mapping):
        yield from (("", {"class": name, "description": text}) for name, text in given.items())
    else:
        yield from (("", {column: text}) for text in given)
