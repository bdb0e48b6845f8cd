"""The one way to change a gallery: edit, refit and note how to undo it, all or not at all."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection
from typing import Generic, TypeVar

from seenbefore.index.recovery import retried
from seenbefore.index.refit import refit
from seenbefore.index.retuning import Retuned, names_matter
from seenbefore.progress import Progress
from seenbefore.store.database import writing
from seenbefore.store.history import Checkpoint

Result = TypeVar("Result")


@dataclass
class Edit(Generic[Result]):
    """What an edit did to the classes and examples, and what must follow from that."""

    result: Result
    description: str | None = None  # if it can be undone
    needs_refit: bool = True  # False if only names or groups changed
    reworded: bool = False  # names, groups or descriptions did; a gallery that reads them refits
    may_tune: bool = False  # the gallery may have outgrown its tuning
    retuned: Retuned | None = None
    last_step: Callable[[], object] | None = None  # outside the gallery, once the refit has worked
    tuned: bool = field(default=False, init=False)  # whether the refit did


def apply(
    path: Path, progress: Progress, edit: Callable[[Connection], Edit[Result]], create: bool = False
) -> Edit[Result]:
    """The `edit` is made again if the gallery had to be repaired."""

    def attempt() -> Edit[Result]:
        with writing(path, progress, create) as database:
            checkpoint = Checkpoint(database)
            done = edit(database)
            if done.needs_refit or (done.reworded and names_matter(database)):
                done.tuned = refit(database, progress, done.retuned, done.may_tune)
            if done.description:
                checkpoint.record(done.description)
            if done.last_step:
                done.last_step()
            return done

    return retried(path, progress, attempt)
