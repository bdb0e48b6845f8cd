"""The gallery file: one SQLite database."""
