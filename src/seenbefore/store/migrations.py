"""Bring a gallery of an earlier format up to date, inside the caller's transaction.

A step spells out both formats itself, and calls no code that follows the current one.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from sqlite3 import Connection
from typing import Any

from seenbefore.packing import UNREADABLE, pack, unpack
from seenbefore.store import checksums
from seenbefore.store.schema import FORMAT_VERSION


def _from_format_2(database: Connection) -> None:
    def hash_class_names(encoder: dict[str, Any]) -> None:
        names = encoder.pop("trained_on")
        encoder["trained_on_hashes"] = [hashlib.sha256(n.encode()).hexdigest() for n in names]

    def keep_answers(fit: dict[str, Any]) -> None:
        fit["negatives_lower_scores"] = False  # its threshold was set without that

    database.execute(
        """CREATE TABLE checksums (
        kind TEXT NOT NULL, row NOT NULL, crc INTEGER NOT NULL,
        PRIMARY KEY (kind, row)) WITHOUT ROWID"""
    )
    _edit_state(database, "encoder", hash_class_names)
    _edit_state(database, "fit", keep_answers)


def _from_format_3(database: Connection) -> None:
    """Its state lacks some keys, which `serialisation` does without."""
    for statement in (
        """CREATE TABLE worn_copies (
        id INTEGER PRIMARY KEY, example_id INTEGER NOT NULL REFERENCES examples ON DELETE CASCADE,
        number INTEGER NOT NULL, vector BLOB NOT NULL, patches BLOB, length REAL NOT NULL,
        UNIQUE (example_id, number))""",
        """CREATE TABLE capture_times (
        example_id INTEGER PRIMARY KEY REFERENCES examples ON DELETE CASCADE,
        seconds REAL NOT NULL)""",
    ):
        database.execute(statement)


def _from_format_4(database: Connection) -> None:
    """Its state lacks some keys too."""
    database.execute(
        """CREATE TABLE descriptions (
        id INTEGER PRIMARY KEY, class_id INTEGER UNIQUE REFERENCES classes ON DELETE CASCADE,
        text TEXT NOT NULL)"""
    )


def _from_format_5(database: Connection) -> None:
    database.execute(
        """CREATE TABLE scenes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL UNIQUE, boxes BLOB NOT NULL,
        file BLOB NOT NULL)"""
    )
    database.execute(
        """CREATE TABLE origins (
        id INTEGER PRIMARY KEY, example_id INTEGER NOT NULL REFERENCES examples ON DELETE CASCADE,
        digest BLOB NOT NULL, UNIQUE (example_id, digest))"""
    )


# By the format that each starts from.
STEPS = {2: _from_format_2, 3: _from_format_3, 4: _from_format_4, 5: _from_format_5}


def migrate(database: Connection, version: int) -> None:
    for step in range(version, FORMAT_VERSION):
        STEPS[step](database)
    if version == 2:  # later, a row that lacks its checksum is damaged
        checksums.add_missing(database)
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _edit_state(database: Connection, key: str, edit: Callable[[dict[str, Any]], None]) -> None:
    for (blob,) in database.execute("SELECT value FROM state WHERE key = ?", [key]).fetchall():
        with suppress(*UNREADABLE):  # whoever needs a damaged value reports it, or rebuilds it
            facts, arrays = unpack(blob)
            edit(facts)
            database.execute(
                "UPDATE state SET value = ? WHERE key = ?", [pack(facts, **arrays), key]
            )
