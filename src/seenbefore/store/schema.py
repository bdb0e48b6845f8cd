"""The tables of a new gallery. Any change to what is stored needs a step in `migrations`."""

APPLICATION_ID = int.from_bytes(b"SEEN")
FORMAT_VERSION = 6

SCHEMA = (
    "CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL)",
    """CREATE TABLE classes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, group_name TEXT,
        provisional INTEGER NOT NULL DEFAULT 0, trained INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE descriptions (
        id INTEGER PRIMARY KEY, class_id INTEGER UNIQUE REFERENCES classes ON DELETE CASCADE,
        text TEXT NOT NULL)""",  # with no class, of what is no class
    """CREATE TABLE examples (
        id INTEGER PRIMARY KEY AUTOINCREMENT, class_id INTEGER REFERENCES classes,
        name TEXT NOT NULL, source TEXT NOT NULL, digest BLOB NOT NULL UNIQUE,
        copy_digest BLOB NOT NULL, sketch BLOB NOT NULL)""",
    "CREATE INDEX examples_by_copy ON examples (copy_digest)",
    "CREATE INDEX examples_by_class ON examples (class_id)",
    """CREATE TABLE images (
        example_id INTEGER PRIMARY KEY REFERENCES examples ON DELETE CASCADE,
        file BLOB NOT NULL)""",
    """CREATE TABLE embeddings (
        example_id INTEGER PRIMARY KEY REFERENCES examples ON DELETE CASCADE,
        vector BLOB NOT NULL, patches BLOB, length REAL NOT NULL, copies BLOB)""",
    "CREATE INDEX embedded_examples ON embeddings (example_id)",  # lists them without their blobs
    """CREATE TABLE worn_copies (
        id INTEGER PRIMARY KEY, example_id INTEGER NOT NULL REFERENCES examples ON DELETE CASCADE,
        number INTEGER NOT NULL, vector BLOB NOT NULL, patches BLOB, length REAL NOT NULL,
        UNIQUE (example_id, number))""",
    """CREATE TABLE capture_times (
        example_id INTEGER PRIMARY KEY REFERENCES examples ON DELETE CASCADE,
        seconds REAL NOT NULL)""",
    """CREATE TABLE scenes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL UNIQUE, boxes BLOB NOT NULL,
        file BLOB NOT NULL)""",
    """CREATE TABLE origins (
        id INTEGER PRIMARY KEY, example_id INTEGER NOT NULL REFERENCES examples ON DELETE CASCADE,
        digest BLOB NOT NULL, UNIQUE (example_id, digest))""",
    "CREATE TABLE centres (class_id INTEGER NOT NULL, vector BLOB NOT NULL)",
    "CREATE INDEX centres_by_class ON centres (class_id)",
    *(
        f"""CREATE TRIGGER centres_after_{number} AFTER {event} ON examples
        BEGIN DELETE FROM centres WHERE class_id IN ({classes}); END"""
        for number, (event, classes) in enumerate(
            [
                ("INSERT", "new.class_id"),
                ("DELETE", "old.class_id"),
                ("UPDATE", "old.class_id, new.class_id"),
            ]
        )
    ),
    """CREATE TABLE history (
        id INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT NOT NULL, reversal TEXT NOT NULL,
        tuning BLOB)""",
    """CREATE TABLE checksums (
        kind TEXT NOT NULL, row NOT NULL, crc INTEGER NOT NULL,
        PRIMARY KEY (kind, row)) WITHOUT ROWID""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
