"""Tell which level of a folder holds the classes, where its names leave no doubt."""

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


def _word(choices: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W\d_])({choices})(?![^\W\d_])", re.IGNORECASE)


SPLIT, STORE = _word(_SPLIT), re.compile(_STORE, re.IGNORECASE)
NUMBERED_PLACE = re.compile(rf"(?i:{_PLACE})([ _-]?\w?\d+\w?|[ _-]\w|[A-Z])|\d{{4}}-\d\d-\d\d")
SOURCE = re.compile(
    rf"{_word(f'{_SPLIT}|{_STORE}|{_PLACE}|{_SETTING}').pattern}|^[a-z0-9]{{1,2}}$|^[\W\d_]+\w{{0,5}}$",
    re.IGNORECASE,
)
Trail = tuple[str, ...]


def class_level(trails: Collection[Trail], root: Path, known: Collection[str]) -> int:
    """From 1. `trails` lead from the `root` to its images; `known` are names of classes."""
    tops = sorted({trail[0] for trail in trails if trail})
    if not tops or any(name in known for name in tops):
        return 1
    pairs = {trail[:2] for trail in trails if trail[1:]}
    below, nested = sorted({name for _, name in pairs}), all(len(each) != 1 for each in trails)
    splits = {found[1].lower()[:3] for found in map(SPLIT.search, tops) if found}
    if all(map(SPLIT.search, tops)) and (len(splits) > 1 or (nested and SPLIT.fullmatch(tops[0]))):
        part = next((name for name in tops if "train" in name.lower()), tops[0])
        advice = f"name one of them, such as {root / part}{_annotations(root / part)}"
        if nested and not any(map(STORE.fullmatch, below)):
            advice += f"; or take {listing(below)} from all of them with --level 2"
        raise SeenBeforeError(f"{listing(tops)} look like parts of a data set; {advice}")
    if all(map(STORE.fullmatch, tops)):
        advice = _annotations(root) or (", with --level 2" if pairs else ", with --labels TABLE")
        raise SeenBeforeError(
            f"{listing(tops)} in {root} would become the class; say where the classes are{advice}, "
            "or confirm it with --level 1"
        )
    if not nested:
        return 1
    if any(name in known for name in below):
        return 2
    places = all(map(NUMBERED_PLACE.fullmatch, tops))
    sources = 2 * sum(bool(SOURCE.search(name) or NUMBERED_PLACE.match(name)) for name in below)
    branching = len(tops) > 1 and (len(pairs) > len(tops) or len(below) < len(tops))
    if places or (branching and sources < len(below)):
        raise SeenBeforeError(
            f"say which level of {root} holds the classes: "
            f"--level 1 for {listing(tops)}, or --level 2 for {listing(below)}"
        )
    return 1


def _annotations(folder: Path) -> str:
    """The option that reads those that the folder has."""
    for option, patterns in (
        ("--boxes", ("labels", "[Aa]nnotations", "_annotations.*")),
        ("--labels", ("*.csv",)),
    ):
        if found := next((each for pattern in patterns for each in folder.glob(pattern)), None):
            return f", with {option} {found}"
    return ""
