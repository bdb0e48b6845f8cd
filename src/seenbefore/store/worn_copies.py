"""The embeddings of some examples' worn copies. They go when their example does. Those with a
negative number are a cascade's, at the shape of its first stage."""

from collections.abc import Iterable
from sqlite3 import Connection

import numpy as np

from seenbefore.encoders.features import Embedding
from seenbefore.store.catalogue import patches_from, patches_to
from seenbefore.store.checksums import checked, intact

Key = tuple[int, int]  # an example's id, and the number of its copy


def read(database: Connection) -> dict[Key, Embedding]:
    query = f"""SELECT example_id, number, vector, patches, length, {intact("worn_copies")}
        FROM worn_copies"""
    rows = checked(database.execute(query), "worn_copies")
    return {
        (example, number): Embedding(np.frombuffer(vector, "<f2"), patches_from(patches), length)
        for example, number, vector, patches, length in rows
    }


def put(database: Connection, key: Key, copy: Embedding) -> None:
    """An example that has gone is passed over."""
    database.execute(
        "INSERT INTO worn_copies SELECT NULL, id, ?, ?, ?, ? FROM examples WHERE id = ?",
        [
            key[1],
            copy.vector.astype("<f2").tobytes(),
            patches_to(copy.patches),
            copy.length,
            key[0],
        ],
    )


def delete(database: Connection, keys: Iterable[Key]) -> None:
    database.executemany("DELETE FROM worn_copies WHERE example_id = ? AND number = ?", keys)
