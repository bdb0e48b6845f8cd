"""List a gallery's examples, or pick some of them out."""

from collections.abc import Collection
from sqlite3 import Connection

from seenbefore.errors import SeenBeforeError
from seenbefore.gallery.names import as_text, class_id
from seenbefore.gallery.results import Example
from seenbefore.scoring.examples import STRANGER
from seenbefore.store import catalogue


def all_examples(
    database: Connection, labels: Collection[int] | None = None, strict: bool = True
) -> list[Example]:
    """In the order of `catalogue.entries`."""
    names = {number: row.name for number, row in catalogue.classes(database).items()}
    return [
        Example(e.id, names.get(e.label), e.name, e.source)
        for e in catalogue.entries(database, labels, strict)
    ]


def select(
    database: Connection,
    label: str | None,
    example: int | str | None,
    unknown: bool,
    provisional: bool = False,
) -> list[Example]:
    """`example` is an id or a file name, looked for within the class if one is named."""
    if label is not None and unknown:
        raise SeenBeforeError("name a class or the images of no class, not both")
    labels = [STRANGER] if unknown else None
    if label is not None:
        labels = [class_id(catalogue.classes(database), label)]
    chosen = all_examples(database, labels, strict=example is None)  # a damaged one can be removed
    if provisional:
        names = {row.name for row in catalogue.classes(database).values() if row.provisional}
        chosen = [each for each in chosen if each.label in names]
    return chosen if example is None else [pick(chosen, example)]


def pick(examples: list[Example], handle: int | str) -> Example:
    """A number is an id; text may also be a file name."""
    wanted = as_text(str(handle))
    if isinstance(handle, int):
        chosen = [each for each in examples if each.id == handle]
    else:
        chosen = [each for each in examples if wanted in _handles(each)]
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
