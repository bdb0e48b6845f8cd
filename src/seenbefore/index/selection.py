"""List a gallery's examples, or pick some of them out."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from sqlite3 import Connection

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.index.subset import as_example
from seenbefore.inputs.items import Item
from seenbefore.names import as_text, clean
from seenbefore.parallel import ordered_map
from seenbefore.results import Example
from seenbefore.scoring.examples import NEGATIVE
from seenbefore.store import catalogue
from seenbefore.store.catalogue import Class
from seenbefore.store.database import reading

Handles = int | str | Sequence[int | str]


def select(
    database: Connection,
    label: str | None,
    example: Handles | None,
    unknown: bool,
    provisional: bool = False,
) -> list[Example]:
    """Each `example` is an id or a file name, looked for within the class if one is named."""
    if label is not None and unknown:
        raise SeenBeforeError("name a class or the images of no class, not both")
    labels = [NEGATIVE] if unknown else None
    classes = catalogue.classes(database)
    if label is not None:
        labels = [class_id(classes, label)]
    entries = catalogue.entries(database, labels, strict=example is None)  # a damaged one can go
    chosen = [as_example(entry, classes) for entry in entries]
    if provisional:
        names = {row.name for row in classes.values() if row.provisional}
        chosen = [each for each in chosen if each.label in names]
    return chosen if example is None else pick(chosen, example)


def pick(examples: list[Example], handles: Handles) -> list[Example]:
    """A number is an id; text may also be a file name. Each example is given once."""
    by_id = {each.id: each for each in examples}

    def matches(handle: int | str) -> list[Example]:
        if isinstance(handle, int):
            return [by_id[handle]] if handle in by_id else []
        wanted = as_text(str(handle))
        return [each for each in examples if wanted in _handles(each)]

    given = handles if isinstance(handles, Sequence) and not isinstance(handles, str) else [handles]
    return list(dict.fromkeys(_only(matches(each), str(each), examples) for each in given))


def _only(chosen: list[Example], handle: str, examples: list[Example]) -> Example:
    wanted = as_text(handle)
    if not chosen:
        meant = (each.full_name for each in examples if wanted.endswith(f"/{each.full_name}"))
        hint = next((f"did you mean {name}?" for name in meant), "info --examples lists them")
        raise SeenBeforeError(f"there is no example {wanted}; {hint}")
    if len(chosen) > 1:
        ids = ", ".join(str(each.id) for each in chosen[:10])
        raise SeenBeforeError(f"{len(chosen)} examples are called {wanted}; give an id: {ids}")
    return chosen[0]


def _handles(example: Example) -> Collection[str]:
    return {str(example.id), example.name, example.full_name} - {""}


def stored_as(path: Path, images: Iterable[Item]) -> list[Example | None]:
    """None too for an image that cannot be read."""
    copies = list(ordered_map(Item.reduced, images))
    with reading(path) as database:
        return [
            None if isinstance(copy, ImageError) else catalogue.same_image(database, copy)
            for copy in copies
        ]


def class_id(classes: Mapping[int, Class], name: str) -> int:
    ids, name = {row.name: number for number, row in classes.items()}, clean(name)
    if name in ids:
        return ids[name]
    folded = {known.casefold(): known for known in ids}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    hint = f"did you mean {folded[close[0]]!r}?" if close else "info lists the classes"
    raise SeenBeforeError(f"there is no class {name!r}; {hint}")
