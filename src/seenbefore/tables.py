"""The one reader and the one writer of CSV tables."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

from seenbefore.errors import SeenBeforeError
from seenbefore.files import open_input

SEPARATORS = ",;\t|"
MAX_BYTES = 200 * 10**6
LONGEST_LINE, ROWS_ABOVE_HEADER = 10**6, 1000
SHOWN_COLUMNS = 20
Columns = Mapping[str, Sequence[str]]
# A spreadsheet runs a cell that starts so, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read_table(
    path: Path,
    required: Columns | Sequence[Columns],
    optional: Sequence[str] = (),
    others: bool = False,
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number. `required` gives each column's names;
    of several such layouts, the first that fits is taken. `others` gives the remaining columns
    too, each under its heading as it is written.

    The header may follow a title; case, spaces, the separator and other columns do not matter.
    """
    layouts, widest = [required] if isinstance(required, Mapping) else required, list[str]()
    namings = [
        {name: name for name in optional} | {n: column for column in each for n in each[column]}
        for each in layouts
    ]
    with _opened(path) as file:
        for separator in SEPARATORS:
            file.seek(0)
            rows = _rows(path, file, separator)
            for _, header in islice(rows, ROWS_ABOVE_HEADER + 1):
                names = list(map(plain_heading, header))
                widest = max(widest, header, key=len)
                if others and sum(map(bool, header)) < 2:  # a title
                    continue
                for layout, columns in zip(layouts, namings, strict=True):
                    if layout.keys() <= set(found := list(map(columns.get, names))):
                        if others:
                            found = _with_others(found, header)
                        yield from _records(path, header, found, rows)
                        return
    has = ", ".join(f"{cell!r:.40}" for cell in widest[:SHOWN_COLUMNS]) or "none"
    raise SeenBeforeError(
        f"{path} needs a header row with the columns {' and '.join(layouts[0])}; it has {has}"
    )


def _with_others(found: list[str | None], header: list[str]) -> list[str | None]:
    """A heading that is taken gets spaces at its end."""
    named, taken = [], set(found)
    for own, cell in zip(found, header, strict=True):
        while not own and cell and cell in taken:
            cell += " "
        named.append(own or cell)
        taken.add(cell)
    return list(named)


def read_list(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line of plain text that is not empty, with its number. Only tabs divide it."""
    with _opened(path) as file:
        yield from _rows(path, file, "\t", plain=True)


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    content = _piped(path) if path.is_fifo() else open_input(path)
    with io.TextIOWrapper(content, "utf-8-sig") as file:
        if file.seek(0, os.SEEK_END) > MAX_BYTES:
            raise SeenBeforeError(f"{path} is larger than {MAX_BYTES // 10**6} MB")
        file.seek(0)
        yield file


def plain_heading(cell: str) -> str:
    return re.sub(r"[\s_-]+", " ", cell).casefold()


def _piped(path: Path) -> io.BytesIO:
    """A plain `open` would wait for ever if nothing writes to the pipe."""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        os.set_blocking(pipe.fileno(), True)
        if not (content := pipe.read(MAX_BYTES + 1)):
            raise SeenBeforeError(f"{path}: this is a pipe, and nothing was written to it")
    return io.BytesIO(content)


def _rows(
    path: Path, file: TextIO, separator: str, plain: bool = False
) -> Iterator[tuple[int, list[str]]]:
    def line() -> str:
        if len(text := file.readline(LONGEST_LINE + 1)) > LONGEST_LINE:
            raise SeenBeforeError(f"{path} has a line of over {LONGEST_LINE:,} characters")
        return text

    quote = None if plain else '"'
    reader = csv.reader(iter(line, ""), delimiter=separator, skipinitialspace=True, quotechar=quote)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise SeenBeforeError(f"{path}, line {reader.line_num}: {error}") from None
    except UnicodeDecodeError:
        raise SeenBeforeError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None


def _records(
    path: Path, header: list[str], columns: list[str | None], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[int, dict[str, str]]]:
    for column in filter(None, columns):
        if columns.count(column) > 1:
            raise SeenBeforeError(f"{path} has two columns that could be the {column}; remove one")
    places = {column: place for place, column in enumerate(columns) if column}
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise SeenBeforeError(f"{path}, line {line}: more cells than the header has")
        if cells != header:
            cells += [""] * (len(header) - len(cells))
            yield line, {column: _unguarded(cells[place]) for column, place in places.items()}


def write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    """Text stays text in a spreadsheet."""
    csv.writer(file, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
