"""Change a gallery's classes: rename, merge, move, remove, undo."""

from collections.abc import Collection, Sequence
from sqlite3 import Connection

from seenbefore.errors import SeenBeforeError
from seenbefore.gallery.inbox import Inbox
from seenbefore.gallery.names import class_id, clean
from seenbefore.gallery.upkeep import refresh
from seenbefore.progress import Progress
from seenbefore.store import catalogue, history
from seenbefore.store.catalogue import Class
from seenbefore.store.history import Checkpoint
from seenbefore.wording import count, listing


def rename(database: Connection, old: str, new: str, progress: Progress) -> None:
    checkpoint, classes = Checkpoint(database), catalogue.classes(database)
    renamed, new = class_id(classes, old), clean(new)
    if any(row.name == new for number, row in classes.items() if number != renamed):
        raise SeenBeforeError(f"there is a class {new!r} already; to join the two, use merge")
    catalogue.put_class(database, renamed, classes[renamed]._replace(name=new, provisional=False))
    if classes[renamed].provisional:  # from now on its examples help to set the threshold
        refresh(database, progress)
    checkpoint.record(f"rename {classes[renamed].name!r} to {new!r}")


def merge(database: Connection, labels: Sequence[str], into: str, progress: Progress) -> None:
    checkpoint, classes = Checkpoint(database), catalogue.classes(database)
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
    moved = [entry.id for entry in catalogue.entries(database, sources)]
    catalogue.move_examples(database, [(example, target) for example in moved])
    refresh(database, progress)
    names = sorted(classes[number].name for number in sources - {target})
    checkpoint.record(f"merge {listing(names)} into {into!r}")


def move(database: Connection, examples: Collection[int], to: str, progress: Progress) -> None:
    checkpoint, to = Checkpoint(database), clean(to)
    target = catalogue.ensure_class(database, to)
    catalogue.confirm(database, [to])
    catalogue.move_examples(database, [(example, target) for example in examples])
    refresh(database, progress)
    checkpoint.record(f"move {count(len(examples), 'example')} to {to!r}")


def remove(
    database: Connection, examples: Collection[int], inbox: Inbox, progress: Progress
) -> None:
    waiting = inbox.copies_of(
        file
        for example in examples
        for file in catalogue.images(database, [example], strict=False).values()
    )
    catalogue.delete_examples(database, examples)
    history.clear(database)  # it could name what was removed
    refresh(database, progress)
    if waiting:
        inbox.drop(waiting)


def undo(database: Connection, progress: Progress) -> str:
    description = history.last_change(database)
    if description is None:
        raise SeenBeforeError("there is nothing to undo; a removal, and all before it, is final")
    history.take_back(database)
    refresh(database, progress)
    return description
