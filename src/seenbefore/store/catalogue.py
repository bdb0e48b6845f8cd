"""The classes and examples in a gallery file."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from seenbefore.encoders.features import Embedding
from seenbefore.images.reduced import ReducedCopy
from seenbefore.results import Example
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.store import state
from seenbefore.store.checksums import Damage, check_count, checked, intact
from seenbefore.wording import count

_IN_ORDER = "ORDER BY class_id, examples.id"  # NULL, a negative, sorts first


class Class(NamedTuple):
    name: str
    group: str | None
    provisional: bool = False  # found by `discover --grow`, and not yet confirmed by a person
    description: str | None = None  # a class that has one needs no example


class Entry(NamedTuple):
    """An example, less its image."""

    id: int
    label: int  # its class's id, or NEGATIVE
    name: str
    source: str
    digest: bytes
    copy_digest: bytes
    fingerprint: bytes
    taken: float | None  # its capture time, in seconds


def classes(database: Connection) -> dict[int, Class]:
    query = (
        f"SELECT id, name, group_name, provisional, {intact('classes')} FROM classes ORDER BY id"
    )
    rows = list(checked(database.execute(query), "classes"))
    check_count(database, "classes", len(rows))
    texts = dict(_descriptions(database))
    return {row[0]: Class(row[1], row[2], bool(row[3]), texts.get(row[0])) for row in rows}


def negative_descriptions(database: Connection) -> list[str]:
    return [text for label, text in _descriptions(database) if label is None]


def put_negative_descriptions(database: Connection, texts: Iterable[str]) -> None:
    database.execute("DELETE FROM descriptions WHERE class_id IS NULL")
    database.executemany("INSERT INTO descriptions VALUES (NULL, NULL, ?)", [[t] for t in texts])


def _descriptions(database: Connection) -> list[tuple[int | None, str]]:
    query = f"SELECT class_id, text, {intact('descriptions')} FROM descriptions ORDER BY id"
    rows = list(checked(database.execute(query), "descriptions"))
    check_count(database, "descriptions", len(rows))
    return rows


def _of_classes(labels: Collection[int] | None) -> str:
    if labels is None:
        return _IN_ORDER
    negatives = " OR class_id IS NULL" * (NEGATIVE in labels)
    return (
        f"WHERE class_id IN ({', '.join(f'{label:d}' for label in labels)}){negatives} {_IN_ORDER}"
    )


def entries(
    database: Connection, labels: Collection[int] | None = None, strict: bool = True
) -> list[Entry]:
    """Of all classes, or of those. Unless `strict`, damaged ones are given as they are."""
    query = f"""SELECT id, coalesce(class_id, ?), name, source, digest, copy_digest, sketch,
        CASE WHEN {intact("capture_times")} THEN seconds END, {intact("examples")}
        FROM examples LEFT JOIN capture_times ON example_id = id {_of_classes(labels)}"""
    rows = database.execute(query, [NEGATIVE]).fetchall()
    if strict and (damaged := [row[0] for row in rows if not row[-1]]):
        raise damaged_examples(damaged)
    if labels is None:
        check_count(database, "examples", len(rows))
    return [Entry(*row[:-1]) for row in rows]


def labels(database: Connection) -> dict[int, int]:
    """Each example's."""
    query = "SELECT id, coalesce(class_id, ?) FROM examples INDEXED BY examples_by_class"
    return dict(database.execute(query, [NEGATIVE]))


def sizes(database: Connection) -> Counter[int]:
    query = "SELECT coalesce(class_id, ?), count(*) FROM examples GROUP BY class_id"
    return Counter(dict(database.execute(query, [NEGATIVE]).fetchall()))


def first_examples(database: Connection) -> dict[int, int]:
    return dict(database.execute("SELECT class_id, min(id) FROM examples GROUP BY class_id"))


def images(database: Connection, examples: Iterable[int], strict: bool = True) -> dict[int, bytes]:
    """The reduced copies of those examples that still exist, in the order given. Unless `strict`,
    damaged ones are left out."""
    query = f"""SELECT id, file, {intact("images")} AND {intact("examples")} FROM examples
        LEFT JOIN images ON example_id = id WHERE id = ?"""
    rows = [row for example in examples for row in database.execute(query, [example])]
    if strict and (damaged := [example for example, _, whole in rows if not whole]):
        raise damaged_examples(damaged)
    return {example: file for example, file, whole in rows if whole}


def damaged_examples(examples: list[int]) -> Damage:
    which = ", ".join(map(str, examples[:10])) + ", ..." * (len(examples) > 10)
    return Damage(
        f"{count(len(examples), 'example')} (id {which})",
        remedy="restore it from a backup, or take each out with remove --example ID",
    )


def same_image(database: Connection, image: ReducedCopy) -> Example | None:
    """The example with these pixels, or that is a reduced copy of them, or their original."""
    row = database.execute(
        """SELECT examples.id, classes.name, examples.name, source FROM examples
        LEFT JOIN classes ON classes.id = class_id
        WHERE digest IN (:own, :copy) OR copy_digest = :own ORDER BY digest != :own""",
        {"own": image.digest, "copy": image.copy_digest},
    ).fetchone()
    return row and Example(*row)


def has_image(database: Connection, digest: bytes) -> bool:
    query = "SELECT 1 FROM examples WHERE digest = :own OR copy_digest = :own"
    return bool(database.execute(query, {"own": digest}).fetchone())


def has_example(database: Connection, example: int, digest: bytes) -> bool:
    """The digest tells it from an example of another gallery that has taken this one's place."""
    query = "SELECT digest FROM examples WHERE id = ?"
    return database.execute(query, [example]).fetchone() == (digest,)


def ensure_class(database: Connection, name: str) -> int:
    row = database.execute("SELECT id FROM classes WHERE name = ?", [name]).fetchone()
    if row:
        return row[0]
    return database.execute("INSERT INTO classes (name) VALUES (?)", [name]).lastrowid or 0


def last_class_id(database: Connection) -> int:
    """Of removed classes too."""
    query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'classes'"
    return database.execute(query).fetchone()[0]


def confirm(database: Connection, names: Iterable[str]) -> None:
    query = "UPDATE classes SET provisional = 0 WHERE name = ? AND provisional"
    database.executemany(query, [[name] for name in names])


def put_class(database: Connection, class_id: int, row: Class) -> None:
    database.execute(
        """INSERT INTO classes (id, name, group_name, provisional)
        VALUES (:id, :name, :group, :provisional) ON CONFLICT (id)
        DO UPDATE SET name = :name, group_name = :group, provisional = :provisional""",
        {"id": class_id, "name": row.name, "group": row.group, "provisional": row.provisional},
    )
    describe(database, class_id, row.description)


def describe(database: Connection, class_id: int, text: str | None) -> None:
    database.execute("DELETE FROM descriptions WHERE class_id = ?", [class_id])
    if text:
        database.execute("INSERT INTO descriptions VALUES (NULL, ?, ?)", [class_id, text])


def insert_example(
    database: Connection, class_id: int | None, name: str, source: str, new: ReducedCopy
) -> int:
    example = database.execute(
        "INSERT INTO examples VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        [class_id, name, source, new.digest, new.copy_digest, new.fingerprint],
    ).lastrowid
    database.execute("INSERT INTO images VALUES (?, ?)", [example, new.file])
    if new.taken is not None:
        database.execute("INSERT INTO capture_times VALUES (?, ?)", [example, new.taken])
    return example or 0


def move_examples(database: Connection, moves: Iterable[tuple[int, int]]) -> None:
    """Each move is (example, class or NEGATIVE). A class left with neither examples nor a
    description goes."""
    query = f"UPDATE examples SET class_id = nullif(?, {NEGATIVE}) WHERE id = ?"
    database.executemany(query, [move[::-1] for move in moves])
    drop_empty_classes(database)


def delete_examples(database: Connection, examples: Iterable[int]) -> None:
    """A class left with neither examples nor a description goes too."""
    database.executemany("DELETE FROM examples WHERE id = ?", [[each] for each in examples])
    drop_empty_classes(database)


def unembedded(database: Connection, copies: int = 0) -> list[int]:
    """The examples that lack an embedding with at least that many copies."""
    enough = f"WHERE length(copies) >= 2 * {copies:d} * length(vector)"
    query = f"""SELECT id FROM examples INDEXED BY examples_by_class EXCEPT
        SELECT example_id FROM embeddings {enough if copies else "INDEXED BY embedded_examples"}"""
    return [row[0] for row in database.execute(query)]


def put_embedding(database: Connection, example: int, embedding: Embedding) -> None:
    vector, patches, length, copies, _ = embedding
    database.execute(
        "REPLACE INTO embeddings VALUES (?, ?, ?, ?, ?)",
        [
            example,
            vector.astype("<f2").tobytes(),
            patches_to(patches),
            length,
            None if copies is None else copies.astype("<f4").tobytes(),
        ],
    )


def replace_embeddings(database: Connection, embeddings: Mapping[int, Embedding]) -> None:
    """Forget all that the last feature spec made. Examples that have gone are passed over."""
    database.execute("DELETE FROM embeddings")
    database.execute("DELETE FROM worn_copies")
    database.execute("DELETE FROM centres")
    state.put(database, "frames", None)
    for example in embeddings.keys() & unembedded(database):
        put_embedding(database, example, embeddings[example])


def embedded(
    database: Connection,
    labels: Collection[int] | None = None,
    patches: bool = True,
    copies: bool = True,
) -> Examples:
    """In the order of `entries`; with or without their patches and augmented copies."""
    extras = f"{'patches' if patches else 'NULL'}, {'copies' if copies else 'NULL'}"
    rows = database.execute(
        f"""SELECT coalesce(class_id, ?), vector, length, {extras}, {intact("embeddings")}
        FROM examples LEFT JOIN embeddings ON example_id = id {_of_classes(labels)}""",
        [NEGATIVE],
    )
    if not (found := list(checked(rows, "embeddings"))):
        return Examples(np.zeros(0, int), np.zeros((0, 0), np.float32))
    numbers, vectors, lengths, maps, copied = zip(*found, strict=True)
    width = len(vectors[0]) // 2
    grids = [grid for grid in map(patches_from, maps) if grid is not None]
    shared = min(len(blob or b"") for blob in copied)  # some may have more copies than others
    return Examples(
        np.array(numbers),
        np.frombuffer(b"".join(vectors), "<f2").reshape(-1, width).astype(np.float32),
        np.stack(grids) if grids else None,
        np.array(lengths),
        np.stack([np.frombuffer(blob[:shared], "<f4").reshape(-1, width) for blob in copied])
        if shared
        else None,
    )


def mark_trained(database: Connection, labels: Iterable[int]) -> None:
    """Record that the encoder was trained on these classes; the mark outlives a rename."""
    query = "UPDATE classes SET trained = 1 WHERE id = ? AND NOT trained"
    database.executemany(query, [[label] for label in labels])


def forget_trained(database: Connection) -> None:
    database.execute("UPDATE classes SET trained = 0")


def trained(database: Connection) -> list[int]:
    return [row[0] for row in database.execute("SELECT id FROM classes WHERE trained")]


def patches_to(patches: np.ndarray | None) -> bytes | None:
    return None if patches is None else np.array(patches.shape, "<u2").tobytes() + patches.tobytes()


def patches_from(blob: bytes | None) -> np.ndarray | None:
    if blob is None:
        return None
    return np.frombuffer(blob, np.int8, offset=6).reshape(np.frombuffer(blob, "<u2", 3))


def drop_empty_classes(database: Connection) -> None:
    database.execute(
        """DELETE FROM classes WHERE NOT EXISTS (SELECT 1 FROM examples WHERE class_id = classes.id)
        AND NOT EXISTS (SELECT 1 FROM descriptions WHERE class_id = classes.id)"""
    )
