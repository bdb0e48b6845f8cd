"""Print predictions as they come, as a table, JSON Lines or CSV."""

import json
import sys
from collections.abc import Callable, Collection
from typing import Any

from seenbefore.cli.console import printable
from seenbefore.gallery.results import Info, Prediction
from seenbefore.gallery.selection import full_name
from seenbefore.tables import write_rows

Printer = Callable[[Prediction], None]
CSV_COLUMNS = (
    "path", "label", "nearest", "score", "provisional", "group", "group_confidence", "example",
    "revision", "error",
)  # fmt: skip
WIDEST_COLUMN = 32


def shown(label: str | None, provisional: bool = False) -> str:
    """A class that is called "unknown" is quoted, to tell it from the answer."""
    if label is None:
        return "unknown"
    if provisional:
        return f"{label} (provisional)"
    return f'"{label}"' if label.strip('"').casefold() == "unknown" else label


def record(prediction: Prediction) -> dict[str, Any]:
    if prediction.example is None:
        return {"path": prediction.path, "error": prediction.error}
    return vars(prediction) | {
        "example": full_name(prediction.example),
        "example_id": prediction.example.id,
        "runners_up": [each._asdict() for each in prediction.runners_up],
    }


def json_lines() -> Printer:
    def emit(prediction: Prediction) -> None:
        row = {key: value for key, value in record(prediction).items() if key != "error" or value}
        print(json.dumps(row), flush=True)

    return emit


def csv_rows(top: int) -> Printer:
    places = range(2, top + 1)
    write_rows(
        sys.stdout, [[*CSV_COLUMNS, *(f"{c}_{n}" for n in places for c in ("label", "score"))]]
    )

    def emit(prediction: Prediction) -> None:
        row, others = (
            record(prediction),
            [cell for each in prediction.runners_up for cell in each[:2]],
        )
        padding = [None] * (2 * len(places) - len(others))
        write_rows(sys.stdout, [[*map(row.get, CSV_COLUMNS), *others, *padding]])
        sys.stdout.flush()

    return emit


def table(info: Info, top: int) -> Printer:
    """Widths come from the gallery, so that no row waits for a later one."""
    from rich.cells import cell_len

    def width(texts: Collection[str]) -> int:
        return min(WIDEST_COLUMN, max(map(cell_len, texts)))

    name = width(
        [*map(shown, info.classes), *(shown(n, True) for n in info.provisional), "unknown"]
    )
    widths = {"ANSWER": name, "SCORE": 5}
    if info.groups:
        widths["GROUP"] = width(info.groups.values()) + len(" (99%)")
    widths["NEAREST EXAMPLE"] = max(15, name + 8)
    if top > 1:
        widths["RUNNERS-UP"] = (top - 1) * (name + 8)

    def line(cells: dict[str, str], path: str) -> None:
        texts = {column: printable(cells.get(column, "")) for column in widths}
        padded = (text + " " * (widths[column] - cell_len(text)) for column, text in texts.items())
        print(*padded, printable(path), sep="  ", flush=True)

    def emit(prediction: Prediction) -> None:
        if prediction.example is None:
            return line({"ANSWER": "(error)"}, f"{prediction.path}: {prediction.error}")
        others = (f"{shown(label, new)} {score:.2f}" for label, score, new in prediction.runners_up)
        guessed = prediction.group and (prediction.provisional or not prediction.label)
        doubt = f" ({min(prediction.group_confidence or 0, 0.99):.0%})" if guessed else ""
        cells = {
            "ANSWER": shown(prediction.label, prediction.provisional),
            "SCORE": f"{prediction.score:5.2f}",
            "GROUP": (prediction.group or "") + doubt,
            "NEAREST EXAMPLE": full_name(prediction.example),
            "RUNNERS-UP": ", ".join(others),
        }
        line(cells, prediction.path or "")

    line({column: column for column in widths}, "IMAGE")
    return emit
