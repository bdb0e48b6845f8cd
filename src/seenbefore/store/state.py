"""What a gallery was told to prefer, what it chose and what it fitted."""

from collections.abc import Callable
from sqlite3 import Connection
from typing import Any, TypeVar

from seenbefore.detection.finder import Finder
from seenbefore.encoders.custom import CustomEncoder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.packing import UNREADABLE
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.texts import Texts
from seenbefore.store import serialisation
from seenbefore.store.checksums import Damage, intact
from seenbefore.store.serialisation import Preferences, Tuning
from seenbefore.tuning.fitting import Fit

Value = TypeVar("Value")


def get(database: Connection, key: str) -> Any:
    query = f"SELECT value, {intact('state')} FROM state WHERE key = ?"
    if row := database.execute(query, [key]).fetchone():
        if row[1]:
            return row[0]
    elif not database.execute(
        "SELECT 1 FROM checksums WHERE kind = 'state' AND row = ?", [key]
    ).fetchone():
        return None
    raise _damage(key)


def put(database: Connection, key: str, value: bytes | str | None) -> None:
    if value is None:
        database.execute("DELETE FROM state WHERE key = ?", [key])
    else:
        database.execute("REPLACE INTO state VALUES (?, ?)", [key, value])


def _read(database: Connection, key: str, load: Callable[[Any], Value]) -> Value | None:
    stored = get(database, key)
    try:
        return None if stored is None else load(stored)
    except UNREADABLE as error:
        raise _damage(key) from error


def _damage(key: str) -> Damage:
    remedy = "restore it from a backup, or export its examples and add them to a new gallery"
    return Damage(f"its {key}", key in DERIVED, remedy)


def revision(database: Connection) -> tuple[int, str]:
    """Its number, and a token that differs even between two galleries at the same number."""

    def load(text: str) -> tuple[int, str]:
        number, token = text.split()
        return int(number), token

    return _read(database, "revision", load) or (0, "new")


def put_revision(database: Connection, number: int, token: str) -> None:
    put(database, "revision", f"{number} {token}")


def preferences(database: Connection) -> Preferences:
    return _read(database, "preferences", serialisation.load_preferences) or Preferences()


def put_preferences(database: Connection, chosen: Preferences) -> None:
    put(database, "fit", None)  # it served the old ones
    put(database, "preferences", serialisation.dump_preferences(chosen))


def tuning(database: Connection) -> Tuning | None:
    return _read(database, "tuning", serialisation.load_tuning)


def put_tuning(database: Connection, chosen: Tuning) -> None:
    put(database, "tuning", serialisation.dump_tuning(chosen))


def fit(database: Connection) -> Fit | None:
    return _read(database, "fit", serialisation.load_fit)


def put_fit(database: Connection, fitted: Fit) -> None:
    put(database, "fit", serialisation.dump_fit(fitted))


def frames(database: Connection) -> Examples | None:
    """Images of nothing, embedded."""
    return _read(database, "frames", serialisation.load_frames)


def put_frames(database: Connection, embedded: Examples) -> None:
    put(database, "frames", serialisation.dump_frames(embedded))


def texts(database: Connection) -> Texts:
    return _read(database, "texts", serialisation.load_texts) or Texts()


def put_texts(database: Connection, drawn: Texts | None) -> None:
    put(database, "texts", serialisation.dump_texts(drawn) if drawn else None)


def finder(database: Connection) -> Finder | None:
    return _read(database, "finder", serialisation.load_finder)


def put_finder(database: Connection, learnt: Finder | None) -> None:
    put(database, "finder", serialisation.dump_finder(learnt) if learnt else None)


def custom_encoder(database: Connection) -> CustomEncoder | None:
    return _read(database, "encoder", serialisation.load_encoder)


def encoders(database: Connection) -> EncoderSet:
    return EncoderSet(preferences(database).encoder, custom_encoder(database))


def put_custom_encoder(database: Connection, encoder: CustomEncoder | None) -> None:
    put(database, "encoder", serialisation.dump_encoder(encoder) if encoder else None)


# Each key with its reader.
DERIVED = {"tuning": tuning, "fit": fit, "frames": frames, "texts": texts, "finder": finder}
