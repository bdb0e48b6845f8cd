"""Change a gallery's classes: rename, merge, move, remove, undo."""

from collections.abc import Sequence
from functools import partial
from sqlite3 import Connection

from seenbefore.editing.inbox import Inbox
from seenbefore.errors import SeenBeforeError
from seenbefore.index.selection import Handles, class_id, pick, select
from seenbefore.index.transaction import Edit
from seenbefore.names import LONGEST_DESCRIPTION, clean, clean_description
from seenbefore.results import Example
from seenbefore.scoring.examples import NEGATIVE
from seenbefore.store import catalogue, checksums, history, scenes
from seenbefore.store.catalogue import Class
from seenbefore.wording import count, listing


def rename(database: Connection, old: str, new: str) -> Edit[None]:
    classes = catalogue.classes(database)
    renamed, new = class_id(classes, old), clean(new)
    if any(row.name == new for number, row in classes.items() if number != renamed):
        raise SeenBeforeError(f"there is a class {new!r} already; to join the two, use merge")
    before = classes[renamed]
    text = new if before.description == before.name else before.description
    after = before._replace(name=new, provisional=False, description=text)
    catalogue.put_class(database, renamed, after)
    # Once a class is confirmed, its examples help to set the threshold.
    return Edit(None, f"rename {before.name!r} to {new!r}", before.provisional, reworded=True)


def merge(database: Connection, labels: Sequence[str], into: str) -> Edit[None]:
    classes = catalogue.classes(database)
    sources, into = {class_id(classes, label) for label in labels}, clean(into)
    target = catalogue.ensure_class(database, into)
    joined = sources | (classes.keys() & {target})
    if len(joined) < 2:
        raise SeenBeforeError("merge needs two classes; to give one a new name, use rename")
    if target not in classes or classes[target].group is None:
        groups = {classes[number].group for number in joined} - {None}
        catalogue.put_class(
            database, target, Class(into, groups.pop() if len(groups) == 1 else None)
        )
    if target in classes and all(classes[number].provisional for number in joined):
        catalogue.put_class(database, target, classes[target])
    else:
        catalogue.confirm(database, [into])
    texts = [classes[number].description for number in sorted(joined, key=lambda n: n != target)]
    for number in sources:
        catalogue.describe(database, number, None)
    text = "; ".join(dict.fromkeys(filter(None, texts)))
    catalogue.describe(database, target, text[:LONGEST_DESCRIPTION].strip())
    moved = [entry.id for entry in catalogue.entries(database, sources)]
    catalogue.move_examples(database, [(example, target) for example in moved])
    names = sorted(classes[number].name for number in sources - {target})
    return Edit(None, f"merge {listing(names)} into {into!r}")


def move(database: Connection, examples: Handles, to: str) -> Edit[None]:
    moved, to = pick(select(database, None, None, False), examples), clean(to)
    relabel(database, moved, to)
    return Edit(None, f"move {count(len(moved), 'example')} to {to!r}")


def relabel(database: Connection, examples: list[Example], to: str | None) -> None:
    """With None, they become negatives."""
    target = catalogue.ensure_class(database, to) if to else NEGATIVE
    catalogue.confirm(database, [to] if to else [])
    _forget_emptied(database, {each.id for each in examples}, but=target)
    catalogue.move_examples(database, [(each.id, target) for each in examples])


def _forget_emptied(database: Connection, leaving: set[int], but: int | None = None) -> None:
    """A class goes with its last example, even if it has a description. To go on with that alone
    could need weights that are not here, and nothing may stand in the way of erasing."""
    labels = catalogue.labels(database)
    staying = {label for example, label in labels.items() if example not in leaving}
    for label in set(labels.values()) - staying - {but, NEGATIVE}:
        catalogue.describe(database, label, None)


def remove_description(database: Connection, text: str) -> Edit[int]:
    text, negatives = clean_description(text), catalogue.negative_descriptions(database)
    owners = [n for n, row in catalogue.classes(database).items() if row.description == text]
    if not owners and text not in negatives:
        raise SeenBeforeError(f"there is no description {text!r}; info lists them")
    for owner in owners:
        catalogue.describe(database, owner, None)
    catalogue.put_negative_descriptions(database, [each for each in negatives if each != text])
    catalogue.drop_empty_classes(database)
    history.clear(database)
    return Edit(0)


def remove_scenes(database: Connection) -> Edit[int]:
    scenes.delete(database, erased := scenes.ids(database))
    checksums.drop_damaged(database, "scenes")  # so that lost ones are no longer missed
    history.clear(database)
    return Edit(len(erased), needs_refit=False)


def forget_descriptions(database: Connection, label: str | None, unknown: bool) -> bool:
    """That class's, or those of no class. True if there were any."""
    classes = catalogue.classes(database)
    if label is not None and classes[number := class_id(classes, label)].description:
        catalogue.describe(database, number, None)
        return True
    if unknown and catalogue.negative_descriptions(database):
        catalogue.put_negative_descriptions(database, [])
        return True
    return False


def remove(
    database: Connection,
    chosen: list[Example],
    confirmed: Sequence[Example] | None,
    inbox: Inbox,
    described: bool,
) -> Edit[int]:
    """`described` says that a description has gone already."""
    if confirmed is not None and chosen != list(confirmed):
        raise SeenBeforeError("nothing was removed: the gallery has changed; try again")
    if not chosen and not described:
        return Edit(0, needs_refit=False)
    ids = [example.id for example in chosen]
    files = (f for each in ids for f in catalogue.images(database, [each], strict=False).values())
    waiting = inbox.copies_of(files)
    _forget_emptied(database, set(ids))
    scenes.delete(database, scenes.showing(database, ids))
    catalogue.delete_examples(database, ids)
    history.clear(database)  # it could name what was removed
    return Edit(len(ids), last_step=partial(inbox.erase, waiting) if waiting else None)


def undo(database: Connection, change: int | None) -> Edit[str]:
    if change not in (None, history.last_number(database)):
        raise SeenBeforeError("nothing was taken back: the gallery has changed since")
    description = history.last_change(database)
    if description is None:
        raise SeenBeforeError("there is nothing to undo; a removal, and all before it, is final")
    history.take_back(database)
    return Edit(description)
