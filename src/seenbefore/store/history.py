"""Remember how to take changes back."""

import json
from sqlite3 import Connection
from typing import Any

from seenbefore.results import Change
from seenbefore.store import catalogue, checksums, scenes, state
from seenbefore.store.catalogue import Class
from seenbefore.store.checksums import checked, intact

KEPT_CHANGES = 20


class Checkpoint:
    """The gallery before a change. `record` stores what would lead back to it."""

    def __init__(self, database: Connection) -> None:
        self._database = database
        self._classes = catalogue.classes(database)
        self._labels = catalogue.labels(database)
        self._negatives = catalogue.negative_descriptions(database)
        self._scenes = scenes.boxes(database)
        self._tuning = state.get(database, "tuning")

    def record(self, description: str) -> None:
        database = self._database
        classes, labels = catalogue.classes(database), catalogue.labels(database)
        boxes = scenes.boxes(database)
        reversal = {
            "classes": [
                (number, *row)
                for number, row in self._classes.items()
                if classes.get(number) != row
            ],
            "described": [
                n for n in classes.keys() - self._classes.keys() if classes[n].description
            ],
            "negatives": sorted({*catalogue.negative_descriptions(database)} - {*self._negatives}),
            "added": list(labels.keys() - self._labels.keys()),
            "scenes": list(boxes.keys() - self._scenes.keys()),
            "boxes": [(n, own) for n, own in self._scenes.items() if boxes.get(n, own) != own],
            "moved": [
                (e, label) for e, label in self._labels.items() if labels.get(e, label) != label
            ],
        }
        if any(reversal.values()):
            tuning = self._tuning if state.get(database, "tuning") != self._tuning else None
            database.execute(
                "INSERT INTO history VALUES (NULL, ?, ?, ?)",
                [description, json.dumps(reversal), tuning],
            )
            older = "SELECT id FROM history ORDER BY id DESC LIMIT -1 OFFSET ?"
            database.execute(f"DELETE FROM history WHERE id IN ({older})", [KEPT_CHANGES])


def last_change(database: Connection) -> str | None:
    return row[1] if (row := _last(database)) else None


def _last(database: Connection) -> Any:
    query = f"""SELECT id, description, reversal, tuning, {intact("history")} FROM history
        ORDER BY id DESC LIMIT 1"""
    return next(checked(database.execute(query), "history"), None)


def changes(database: Connection) -> list[Change]:
    """The latest first."""
    query = f"SELECT id, description, {intact('history')} FROM history ORDER BY id DESC"
    return [Change(*row) for row in checked(database.execute(query), "history")]


def numbers(database: Connection) -> set[int]:
    return {row[0] for row in database.execute("SELECT id FROM history")}


def last_number(database: Connection) -> int | None:
    return database.execute("SELECT max(id) FROM history").fetchone()[0]


def take_back(database: Connection) -> None:
    """Reverse the last change, and the tuning that it set off."""
    number, _, text, tuning = _last(database)
    reversal = json.loads(text)
    for class_id in reversal.get("described", ()):  # this and the next came with format 5
        catalogue.describe(database, class_id, None)
    if added := reversal.get("negatives"):
        held = catalogue.negative_descriptions(database)
        catalogue.put_negative_descriptions(database, [text for text in held if text not in added])
    scenes.delete(database, reversal.get("scenes", ()))  # this and the next came with format 6
    for scene, boxes in reversal.get("boxes", ()):
        scenes.put_boxes(database, scene, boxes)
    catalogue.delete_examples(database, reversal["added"])
    for class_id, *row in reversal["classes"]:
        catalogue.put_class(database, class_id, Class(*row))
    catalogue.move_examples(database, reversal["moved"])
    if tuning:
        state.put(database, "tuning", tuning)
        state.put(database, "fit", None)
        catalogue.replace_embeddings(database, {})
    database.execute("DELETE FROM history WHERE id = ?", [number])


def forget_tunings(database: Connection) -> None:
    """After the user has tuned, no undo may bring an earlier choice back."""
    drop_damaged(database)  # or the update would give it a new checksum
    database.execute("UPDATE history SET tuning = NULL")


def drop_damaged(database: Connection) -> None:
    """With all before it, which could only be taken back after it."""
    whole = f"SELECT id FROM history WHERE {intact('history')}"
    last = f"SELECT max(row) FROM checksums WHERE kind = 'history' AND row NOT IN ({whole})"
    database.execute(f"DELETE FROM history WHERE id <= ({last})")
    checksums.drop_damaged(database, "history")


def clear(database: Connection) -> None:
    database.execute("DELETE FROM history")
