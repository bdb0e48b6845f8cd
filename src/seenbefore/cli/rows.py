"""Print predictions as they come, as a table, JSON Lines or CSV."""

import json
import sys
from collections.abc import Callable, Collection

from seenbefore.cli.console import printable, say
from seenbefore.results import EDGES, Info, Prediction, RunnerUp, flat
from seenbefore.tables import write_rows
from seenbefore.wording import box_text, count, figure

Printer = Callable[[Prediction], None]
CSV_COLUMNS = (
    "path", "label", "nearest", "score", "provisional", "group", "group_confidence", "example",
    "revision", "error",
)  # fmt: skip
LAST_COLUMNS = (
    "probability",
    "unsure",
    "worn",
    "time",
    "frames",
)  # so that the others keep their places
EVENT_COLUMNS = ("event", "taken")
WIDEST_COLUMN = 32


def shown(label: str | None, provisional: bool = False) -> str:
    """A class that is called "unknown" is quoted, to tell it from the answer."""
    if label is None:
        return "unknown"
    if provisional:
        return f"{label} (provisional)"
    return f'"{label}"' if label.strip('"').casefold() == "unknown" else label


def printer(
    format: str, info: Callable[[], Info], top: int, boxes: bool, events: bool, header: bool
) -> Printer:
    if format == "jsonl":
        return lambda prediction: print(json.dumps(prediction.to_dict()), flush=True)
    if format not in ("table", "csv"):  # a document, which may have no place for a fault
        return lambda answer: say(f"{answer.path}: {answer.error}") if answer.error else None
    held = info()
    top = min(top, len(held.classes))
    return _csv(top, boxes, events, header) if format == "csv" else _table(held, top, header)


def _csv(top: int, boxes: bool, events: bool, header: bool) -> Printer:
    others = (f"{column}_{place}" for place in range(2, top + 1) for column in RunnerUp._fields)
    last = LAST_COLUMNS + ("box_confidence",) * boxes + EVENT_COLUMNS * events
    columns = [*CSV_COLUMNS, *EDGES * boxes, *others, *last]
    if header:
        write_rows(sys.stdout, [columns])

    def emit(prediction: Prediction) -> None:
        write_rows(sys.stdout, [list(map(flat(prediction.to_dict()).get, columns))])
        sys.stdout.flush()

    return emit


def _table(info: Info, top: int, header: bool) -> Printer:
    """Widths come from the gallery, so that no row waits for a later one."""
    from rich.cells import cell_len

    def width(texts: Collection[str]) -> int:
        return min(WIDEST_COLUMN, max(map(cell_len, texts)))

    name = width(
        [*map(shown, info.classes), *(shown(n, True) for n in info.provisional), "unknown"]
    )
    widths = {"ANSWER": name, "SCORE": 5, "CHANCE": 6}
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
        if prediction.error:
            return line({"ANSWER": "(error)"}, f"{prediction.path}: {prediction.error}")
        if prediction.kind == "empty":
            return line({"ANSWER": "(empty)"}, _place(prediction))
        others = (f"{shown(label, new)} {score:.2f}" for label, score, new in prediction.runners_up)
        guessed = prediction.group and (prediction.provisional or not prediction.label)
        doubt = f" ({min(prediction.group_confidence or 0, 0.99):.0%})" if guessed else ""
        chance, example = prediction.probability, prediction.example
        cells = {
            "ANSWER": shown(prediction.label, prediction.provisional),
            "SCORE": f"{prediction.score:5.2f}",
            "CHANCE": f"{figure(chance and min(chance, 0.99), '.0%'):>6}",
            "GROUP": (prediction.group or "") + doubt,
            "NEAREST EXAMPLE": example.full_name if example else "(described)",
            "RUNNERS-UP": ", ".join(others),
        }
        line(cells, _place(prediction))

    if header:
        line({column: column for column in widths}, "IMAGE")
    return emit


def _place(answer: Prediction) -> str:
    place = f"{answer.path}{box_text(answer.box)}"
    if answer.time is not None:
        place += f" at {answer.time:.1f} s"
    if answer.frames and answer.stills:
        return f"{place} (in {answer.frames:,} of {count(len(answer.stills), 'still')})"
    return f"{place} (in {count(answer.frames, 'frame')})" if answer.frames else place
