"""The one reader and the one writer of CSV tables."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from seenbefore.errors import SeenBeforeError

SEPARATORS = ",;\t|"
MAX_BYTES = 200 * 10**6
# A spreadsheet runs a cell that starts so, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read_table(
    path: Path, required: Mapping[str, Sequence[str]], optional: Sequence[str] = ()
) -> list[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number. `required` gives each column's names.

    The header may follow a title; case, spaces, the separator and other columns do not matter.
    """
    if path.stat().st_size > MAX_BYTES:
        raise SeenBeforeError(f"{path} is larger than {MAX_BYTES // 10**6} MB")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SeenBeforeError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    columns = {name: column for column, names in required.items() for name in names}
    columns |= {name: name for name in optional}
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise SeenBeforeError(f"{path}, line {reader.line_num}: {error}") from None
        for index, (_, header) in enumerate(rows):
            found = [columns.get(re.sub(r"[\s_-]+", " ", cell).casefold()) for cell in header]
            if required.keys() <= set(found):
                return _records(path, header, found, rows[index + 1 :])
    raise SeenBeforeError(f"{path} needs a header row with the columns {' and '.join(required)}")


def _records(
    path: Path, header: list[str], columns: list[str | None], rows: list[tuple[int, list[str]]]
) -> list[tuple[int, dict[str, str]]]:
    for column in filter(None, columns):
        if columns.count(column) > 1:
            raise SeenBeforeError(f"{path} has two columns that could be the {column}; remove one")
    records = []
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise SeenBeforeError(f"{path}, line {line}: more cells than the header has")
        if any(cells) and cells != header:
            padded = [*map(_unguarded, cells), *[""] * len(header)]
            records.append((line, {c: cell for c, cell in zip(columns, padded, strict=False) if c}))
    return records


def write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    """Text stays text in a spreadsheet."""
    csv.writer(file, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
