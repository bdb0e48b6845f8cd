"""Names of classes, groups and files: as they are stored, and as they are written to disk."""

import math
import os
import re
import unicodedata
from collections.abc import Collection, Iterable
from numbers import Real

from seenbefore.errors import SeenBeforeError

MAX_LENGTH, LONGEST_DESCRIPTION = 255, 2000
UNKNOWN_FOLDER, EMPTY_FOLDER = "unknown", "nothing found"
GROUPS_FILE, DESCRIPTIONS_FILE = "groups.csv", "descriptions.csv"
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".heic", ".heif"}
    | {".hif", ".tif", ".tiff", ".bmp", ".gif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"}
)
CLIP_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"})
# Made by file servers and archivers; they hold thumbnails that would pass for images.
SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
_MAX_FILE_NAME_BYTES = 200
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)|__macosx$|@eadir$", re.IGNORECASE)


def as_text(name: str) -> str:
    """One spelling for each name. Bytes of a file name that are not UTF-8 become escapes."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def clean(name: str, kind: str = "class") -> str:
    return _clean(name, f"{kind} name", MAX_LENGTH)


def folded(name: str) -> str:
    """Without case, accents, hyphens or spaces, to tell names that may mean the same."""
    return re.sub(r"[\u0300-\u036f\s_-]", "", unicodedata.normalize("NFKD", name.casefold()))


def label_text(label: object) -> str:
    """Empty for what stands for none in a frame. 3.0 is how one with gaps holds 3."""
    if isinstance(label, Real) and not isinstance(label, bool):
        number = float(label)
        return "" if math.isnan(number) else str(label).removesuffix(".0")
    if isinstance(label, Iterable) and not isinstance(label, str):
        raise TypeError(f"a label is a string or a number, not {type(label).__name__}")
    return "" if label is None or type(label).__name__ == "NAType" else str(label).strip()


def clean_description(text: str) -> str:
    return _clean(text, "description", LONGEST_DESCRIPTION)


def _clean(text: str, kind: str, longest: int) -> str:
    if not isinstance(text, str):
        raise TypeError(f"a {kind} must be a string, not {type(text).__name__}")
    cleaned = " ".join(as_text(text).split())
    if not cleaned:
        raise SeenBeforeError(f"a {kind} cannot be empty")
    if len(cleaned) > longest:
        raise SeenBeforeError(f"the {kind} {cleaned[:30]!r}... is over {longest:,} characters")
    if any(unicodedata.category(character) == "Cc" for character in cleaned):
        raise SeenBeforeError(f"the {kind} {cleaned!r} has a control character")
    return cleaned


def safe_file_name(name: str) -> str:
    """A name that any file system takes, that stays in its folder and is not hidden."""
    short = name.encode()[:_MAX_FILE_NAME_BYTES].decode(errors="ignore")
    safe = _UNSAFE.sub("_", short)
    return f"_{safe}" if _RESERVED.match(safe) else safe


def folder_names(names: Collection[str], taken: Collection[str] = ()) -> dict[str, str]:
    """A folder for each class, distinct even on file systems that ignore case."""
    own = UNKNOWN_FOLDER, EMPTY_FOLDER, GROUPS_FILE, DESCRIPTIONS_FILE
    folders, taken = {}, {*own, *map(str.casefold, taken)}
    for name in sorted(names, key=lambda name: safe_file_name(name) != name):
        folder = safe = safe_file_name(name)
        number = 1
        while folder.casefold() in taken:
            folder = f"{safe} (class)" if number == 1 else f"{safe} (class {number})"
            number += 1
        taken.add(folder.casefold())
        folders[name] = folder
    return folders


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SYSTEM_FOLDERS


def is_image_name(name: str) -> bool:
    return not is_hidden(name) and os.path.splitext(name)[1].lower() in SUFFIXES


def is_clip_name(name: str) -> bool:
    return not is_hidden(name) and os.path.splitext(name)[1].lower() in CLIP_SUFFIXES
