"""What a person has waved away, images of the inbox or findings of the audit, and its undo."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from seenbefore.editing.inbox_file import WAITING, opened
from seenbefore.errors import SeenBeforeError
from seenbefore.results import Change, Finding
from seenbefore.store import history
from seenbefore.wording import count


class Dismissals:
    def __init__(self, inbox: Path, most_images: int) -> None:
        self._path, self._most = inbox, most_images

    def of_images(self, ids: Iterable[int], last_change: int | None, verb: str = "dismiss") -> int:
        """Counts those that were waiting. The gallery's `last_change` puts the two in order."""
        with opened(self._path) as database:
            if waiting := {*ids} & {row[0] for row in database.execute(WAITING)}:
                what = f"{verb} {count(len(waiting), 'image')}"
                dismissal = _new_dismissal(database, what, last_change)
                query = "REPLACE INTO set_aside SELECT id, NULL, ? FROM items WHERE id = ?"
                database.executemany(query, [[dismissal, number] for number in waiting])
                older = "SELECT dismissal FROM set_aside WHERE dismissal ORDER BY 1 DESC"
                _make_final(database, older, max(self._most, len(waiting)))
        return len(waiting)

    def of_finding(self, kind: str, examples: list[int], last_change: int | None) -> None:
        with opened(self._path) as database:
            row = [_key(kind, examples), _new_dismissal(database, "dismiss a finding", last_change)]
            database.execute("REPLACE INTO dismissed_findings VALUES (?, ?)", row)

    def sifted(self, findings: list[Finding], dismissed: bool) -> list[Finding]:
        """Those that were dismissed, or the others."""
        with opened(self._path) as database:
            keys = {row[0] for row in database.execute("SELECT finding FROM dismissed_findings")}
        return [each for each in findings if (_key(each.kind, each.examples) in keys) == dismissed]

    def last_since(self, change: int | None) -> Change | None:
        """The last one, unless that change of the gallery came later."""
        query = "SELECT id, description FROM dismissals WHERE after_change >= ? ORDER BY id DESC"
        with opened(self._path) as database:
            row = database.execute(query, [change or 0]).fetchone()
        return row and Change(*row)

    def undo(self, dismissal: int) -> str:
        """Take it back, and say what it was."""
        with opened(self._path) as database:
            database.execute("DELETE FROM dismissed_findings WHERE dismissal = ?", [dismissal])
            query = "SELECT description FROM dismissals WHERE id = ?"
            if not (row := database.execute(query, [dismissal]).fetchone()):
                raise SeenBeforeError("that dismissal can no longer be taken back")
            database.execute("DELETE FROM dismissals WHERE id = ?", [dismissal])
        return row[0]

    def images(self) -> list[int]:
        """The ids of the images that an undo could bring back."""
        with opened(self._path) as database:
            return [
                row[0] for row in database.execute("SELECT item FROM set_aside WHERE dismissal")
            ]


def drop_empty(database: sqlite3.Connection) -> None:
    """The dismissals that an undo would bring nothing back from."""
    database.execute(
        """DELETE FROM dismissals WHERE id NOT IN (SELECT dismissal FROM set_aside WHERE dismissal
        UNION SELECT dismissal FROM dismissed_findings WHERE dismissal)"""
    )


def _new_dismissal(database: sqlite3.Connection, description: str, last_change: int | None) -> int:
    _make_final(database, "SELECT id FROM dismissals ORDER BY id DESC", history.KEPT_CHANGES - 1)
    row = [description, last_change or 0]
    return database.execute("INSERT INTO dismissals VALUES (NULL, ?, ?)", row).lastrowid or 0


def _make_final(database: sqlite3.Connection, dismissals: str, kept: int) -> None:
    """Those in the rows of that query after the first `kept`. Their images are erased."""
    for row in set(database.execute(f"{dismissals} LIMIT -1 OFFSET ?", [kept])):
        own = "SELECT item FROM set_aside WHERE dismissal = ?"
        database.execute(f"DELETE FROM items WHERE id IN ({own})", row)
        database.execute("DELETE FROM dismissals WHERE id = ?", row)


def _key(kind: str, examples: list[int]) -> str:
    """Of a finding. It outlives a rename."""
    return f"{kind} {sorted(examples)}"
