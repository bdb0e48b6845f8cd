import sqlite3
from contextlib import closing


def flip(path, table, column, where, place=-1, bit=1):
    """Change one bit of a stored value, behind seenbefore's back."""
    with closing(sqlite3.connect(path)) as database, database:
        query = f"SELECT rowid, {column} FROM {table} WHERE {where}"
        row, value = database.execute(query).fetchone()
        content = bytearray(value.encode() if isinstance(value, str) else value)
        content[place] ^= bit
        changed = "CAST(? AS TEXT)" if isinstance(value, str) else "?"
        database.execute(f"UPDATE {table} SET {column} = {changed} WHERE rowid = ?", [content, row])
