"""Tell from the names of folders when their first level may not hold the classes."""

import re
from collections.abc import Collection
from pathlib import Path

from seenbefore.errors import SeenBeforeError
from seenbefore.wording import listing

_SPLIT = r"train|training|test|testing|val|valid|validation"
_STORE = r"images?|imgs?|jpegimages|photos|pictures|data|dataset|dcim|masks|labels|annotations"
_PLACE = r"station|site|cam|camera|location|plot|trap|deployment|card|day|batch|session|visit"
_SETTING = (
    r"night|morning|evening|dusk|dawn|spring|summer|autumn|winter|north|south|east|west|left|right"
    r"|front|back|rear|side|top|indoors?|outdoors?|studio|field|road|street|phone|webcam|web|scans?"
    r"|drone|shop|store|shelf|catalogue|clean|worn|old|new|other|more|extra|source|unknown"
)
_SOURCE_WORD = rf"(?<![^\W\d_])({_SPLIT}|{_STORE}|{_PLACE}|{_SETTING})(?![^\W\d_])"

STORE = re.compile(_STORE, re.IGNORECASE)
PART = re.compile(rf"(seg[ _-])?({_SPLIT})([ _-]?({_STORE}|set|\d+))?", re.IGNORECASE)
NUMBERED_PLACE = re.compile(rf"(?i:{_PLACE})([ _-]?\w?\d+\w?|[ _-]\w|[A-Z])|\d{{4}}-\d\d-\d\d")
SOURCE = re.compile(
    rf"{_SOURCE_WORD}|^[a-z0-9]{{1,2}}$|^[\W\d_]+\w{{0,5}}$",
    re.IGNORECASE,
)
Trail = tuple[str, ...]


def check_top_level(trails: Collection[Trail], root: Path, known: Collection[str]) -> None:
    """Raises if the first level may not hold the classes. `trails` lead from the `root` to its
    images; `known` are names of classes."""
    tops = _names(trails, 1)
    if not tops or any(name in known for name in tops):
        return
    deeper = _deeper_classes(trails, known)
    instead = f"--level {deeper} for {listing(_names(trails, deeper))}" if deeper else ""
    parts = [name for name in tops if PART.fullmatch(name)]
    if len(parts) > 1 or (parts == tops and (deeper or "train" in tops[0].lower())):
        part = root / next((name for name in parts if "train" in name.lower()), parts[0])
        raise SeenBeforeError(
            f"{listing(parts)} look like parts of a data set; name one of them, such as {part}"
            + (_annotations(part) or _annotations(root))
            + (f"; or take all, with {instead}" if instead else "")
        )
    if all(map(STORE.fullmatch, tops)) or ("images" in tops and (root / "labels").is_dir()):
        raise SeenBeforeError(
            f"{listing(tops)} in {root} would become the class; confirm that with --level 1, or "
            "say where the classes are"
            + (_annotations(root) or f", with {instead or '--labels TABLE'}")
        )
    nested = all(len(trail) != 1 for trail in trails)
    if deeper and (nested or all(map(NUMBERED_PLACE.fullmatch, tops))):
        raise SeenBeforeError(
            f"say which level of {root} holds the classes: "
            f"--level 1 for {listing(tops)}, or {instead}"
        )


def _deeper_classes(trails: Collection[Trail], known: Collection[str]) -> int | None:
    """The first level below the top that is not named like sources, if it could be classes."""
    tops = _names(trails, 1)
    wrappers = all(any(p.fullmatch(name) for p in (PART, STORE, NUMBERED_PLACE)) for name in tops)
    for level in range(2, max(map(len, trails)) + 1):
        names, pairs = (
            _names(trails, level),
            {(t[0], t[level - 1]) for t in trails if t[level - 1 :]},
        )
        sources = sum(bool(SOURCE.search(name) or NUMBERED_PLACE.match(name)) for name in names)
        branching = len(pairs) > len(tops) or len(names) < len(pairs)
        if any(name in known for name in names) or (
            2 * sources < len(names) and (wrappers or branching)
        ):
            return level
    return None


def _names(trails: Collection[Trail], level: int) -> list[str]:
    return sorted({trail[level - 1] for trail in trails if len(trail) >= level})


def _annotations(folder: Path) -> str:
    """The option that reads those that the folder has."""
    for option, patterns in (
        ("--boxes", ("labels", "[Aa]nnotations", "_annotations.*")),
        ("--labels", ("*.csv",)),
    ):
        if found := next((each for pattern in patterns for each in folder.glob(pattern)), None):
            return f", with {option} {found}"
    return ""
