"""A checksum for each row, since SQLite does not notice a changed value.

Triggers on the writing connection keep them, so no writer can forget one. A reader selects
`intact(table)` as its last column, and passes the rows through `checked`.
"""

import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from sqlite3 import Connection
from typing import Any

# The first column names the row.
COLUMNS = {
    "state": ("key", "value"),
    "classes": ("id", "name", "group_name", "provisional", "trained"),
    "descriptions": ("id", "class_id", "text"),
    "examples": ("id", "class_id", "name", "source", "digest", "copy_digest", "sketch"),
    "images": ("example_id", "file"),
    "embeddings": ("example_id", "vector", "patches", "length", "copies"),
    "worn_copies": ("id", "example_id", "number", "vector", "patches", "length"),
    "capture_times": ("example_id", "seconds"),
    "scenes": ("id", "digest", "boxes", "file"),
    "origins": ("id", "example_id", "digest"),
    "centres": ("rowid", "class_id", "vector"),
    "history": ("id", "description", "reversal", "tuning"),
}
INTERRUPTED = "user-defined function raised exception"  # all that sqlite3 lets out of `checksum`
# These are made again, or done without.
REPAIRABLE = ("embeddings", "worn_copies", "capture_times", "origins", "centres", "history")
REMEDIES = {"scenes": "restore it from a backup, or erase them with remove --finder"}


class Damage(Exception):
    """The connection that it passes through reports it, with the file's name."""

    def __init__(self, part: str, repairable: bool = False, remedy: str = "") -> None:
        self.part, self.repairable, self.remedy = part, repairable, remedy

    @classmethod
    def of_table(cls, table: str) -> "Damage":
        return cls(f"its table of {table}", table in REPAIRABLE, REMEDIES.get(table, ""))


def checksum(*values: object) -> int:
    crc = 0
    for value in values:
        crc = zlib.crc32(value if isinstance(value, bytes) else ascii(value).encode(), crc)
    return crc


def register(database: Connection) -> None:
    database.text_factory = partial(str, encoding="utf-8", errors="replace")
    database.create_function("checksum", -1, checksum, deterministic=True)


def keep_in_step(database: Connection) -> None:
    """For all that this connection writes from now on."""
    for table, (key, *_) in COLUMNS.items():
        drop = f"DELETE FROM checksums WHERE kind = '{table}' AND row = +{{}}.{key};"
        put = f"INSERT INTO checksums VALUES ('{table}', new.{key}, {_computed(table, 'new')});"
        for event, steps in (
            ("INSERT", drop.format("new") + put),
            ("UPDATE", drop.format("old") + put),
            ("DELETE", drop.format("old")),
        ):
            database.execute(
                f"CREATE TEMP TRIGGER {table}_{event} AFTER {event} ON main.{table} "
                f"BEGIN {steps} END"
            )


def add_missing(database: Connection) -> None:
    """For the rows of a format that had none."""
    for table, (key, *_) in COLUMNS.items():
        database.execute(
            f"INSERT INTO checksums SELECT '{table}', {key}, {_computed(table, table)} "
            f"FROM {table} WHERE {_stored(table)} IS NULL"
        )


def intact(table: str) -> str:
    """An SQL expression for whether the table's row is as it was written."""
    return f"{_computed(table, table)} IS {_stored(table)}"


def checked(rows: Iterable[tuple], table: str) -> Iterator[Any]:
    for row in rows:
        if not row[-1]:
            raise Damage.of_table(table)
        yield row[:-1]


def check_count(database: Connection, table: str, count: int) -> None:
    """A row that was lost leaves its checksum behind."""
    query = "SELECT count(*) FROM checksums WHERE kind = ?"
    if database.execute(query, [table]).fetchone()[0] != count:
        raise Damage.of_table(table)


def check_indexes(database: Connection) -> None:
    for table in ("classes", "descriptions", "examples"):
        if database.execute(f"PRAGMA integrity_check({table})").fetchone()[0] != "ok":
            raise Damage.of_table(table)


def drop_damaged(database: Connection, table: str) -> None:
    """Delete the table's damaged rows, and forget its lost ones."""
    database.execute(f"DELETE FROM {table} WHERE NOT {intact(table)}")
    present = f"SELECT {COLUMNS[table][0]} FROM {table}"
    database.execute(f"DELETE FROM checksums WHERE kind = ? AND row NOT IN ({present})", [table])


def _computed(table: str, row: str) -> str:
    """Text goes as bytes, since damaged text could not be handed to Python."""
    columns = [f"{row}.{column}" for column in COLUMNS[table]]
    values = (f"CASE typeof({c}) WHEN 'text' THEN CAST({c} AS BLOB) ELSE {c} END" for c in columns)
    return f"checksum({' || '.join(f'typeof({c})' for c in columns)}, {', '.join(values)})"


def _stored(table: str) -> str:
    # The plus sign drops the column's type, which would keep SQLite from using the key.
    row = f"+{table}.{COLUMNS[table][0]}"
    return f"(SELECT crc FROM checksums WHERE kind = '{table}' AND row = {row})"
