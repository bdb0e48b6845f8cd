"""Check a whole gallery file, and clear away damage that can be made good."""

from pathlib import Path
from sqlite3 import Connection

from seenbefore.progress import Progress
from seenbefore.store import catalogue, checksums, history, state
from seenbefore.store.checksums import COLUMNS, Damage, intact
from seenbefore.store.database import reading

ROWS_AT_ONCE = 500  # in one transaction, so that a change need not wait for the end


def verify(path: Path, progress: Progress) -> None:
    """Raises for the first damage that it finds."""
    with reading(path) as database:
        checksums.check_indexes(database)
        for read in (
            state.revision,
            state.preferences,
            state.custom_encoder,
            *state.DERIVED.values(),
        ):
            read(database)
    tables = [table for table in COLUMNS if table != "state"]
    for done, table in enumerate(tables):
        progress("Checking", done, len(tables))
        query = f"SELECT rowid, {intact(table)} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
        last = -1
        while True:
            with reading(path) as database:
                if not (rows := database.execute(query, [last, ROWS_AT_ONCE]).fetchall()):
                    (count,) = database.execute(f"SELECT count(*) FROM {table}").fetchone()
                    checksums.check_count(database, table, count)
                    break
                damaged = [row for row, whole in rows if not whole]
                if damaged and table in ("examples", "images"):
                    raise catalogue.damaged_examples(damaged)
                if damaged or rows[-1][0] <= last:
                    raise Damage.of_table(table)
                last = rows[-1][0]


def drop_damaged(database: Connection) -> None:
    """Of what is derived, which a refit then makes again, and of the undo history."""
    for key, read in state.DERIVED.items():
        try:
            read(database)
        except Damage:
            state.put(database, key, None)
            database.execute("DELETE FROM checksums WHERE kind = 'state' AND row = ?", [key])
    for table in ("embeddings", "worn_copies", "capture_times", "origins"):
        checksums.drop_damaged(database, table)
    database.execute("DELETE FROM centres")  # a class that lost one of several needs all anew
    checksums.drop_damaged(database, "centres")
    history.drop_damaged(database)
