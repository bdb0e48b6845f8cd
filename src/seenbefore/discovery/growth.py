"""Grow a gallery by the classes that `discover` proposed."""

import itertools
from dataclasses import replace
from sqlite3 import Connection

from seenbefore import priors
from seenbefore.discovery.result import Discovery
from seenbefore.editing.add import store
from seenbefore.index.transaction import Edit
from seenbefore.progress import silent
from seenbefore.results import Addition
from seenbefore.store import catalogue
from seenbefore.store.catalogue import Class
from seenbefore.wording import count


def grow(database: Connection, found: Discovery) -> Edit[Discovery]:
    """Only provisional classes gain examples, and only the most typical of a large proposal."""
    classes, sizes = catalogue.classes(database), catalogue.sizes(database)
    wanted: dict[str, list[int]] = {row.name: [] for row in classes.values() if row.provisional}
    room = {row.name: priors.MOST_PROVISIONAL_EXAMPLES - sizes[n] for n, row in classes.items()}
    for place, row in enumerate(found.rows):
        if row.label and row.label in wanted:
            wanted[row.label].append(place)
    numbers = itertools.count(catalogue.last_class_id(database) + 1)
    free = (name for number in numbers if (name := f"new-{number}") not in room)
    new = {next(free): proposal.members for proposal in found.proposals if proposal.sure}
    report = Addition()
    for name, places in (wanted | new).items():
        waiting = (replace(found.images[place], label=name, folders=()) for place in places)
        most = room.get(name, priors.MOST_PROVISIONAL_EXAMPLES)
        # In turns, since images that the gallery has already take no room.
        while some := list(itertools.islice(waiting, max(0, most - report.added.get(name, 0)))):
            store(database, some, report, silent)
    founded = {name: added for name, added in report.added.items() if name in new}
    for name in founded:
        catalogue.put_class(
            database, catalogue.ensure_class(database, name), Class(name, None, True)
        )
    rows = list(found.rows)
    for name in founded:
        for place in new[name]:
            rows[place] = replace(rows[place], label=name, provisional=True)
    joined = {name: added for name, added in report.added.items() if name not in new}
    added = count(sum(report.added.values()), "example")
    return Edit(
        replace(found, rows=rows, founded=founded, joined=joined),
        f"grow by {added} and {count(len(founded), 'provisional class')}",
        needs_refit=bool(report.added),
    )
