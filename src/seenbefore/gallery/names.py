"""Names of classes and groups: as they are stored, looked up, and written as folders."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Mapping

from seenbefore.errors import SeenBeforeError
from seenbefore.store.catalogue import Class

MAX_LENGTH = 255
UNKNOWN_FOLDER = "unknown"
GROUPS_FILE = "groups.csv"
_MAX_FILE_NAME_BYTES = 200
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)|__macosx$|@eadir$", re.IGNORECASE)


def as_text(name: str) -> str:
    """One spelling for each name. Bytes of a file name that are not UTF-8 become escapes."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def clean(name: str, kind: str = "class") -> str:
    if not isinstance(name, str):
        raise TypeError(f"a {kind} name must be a string, not {type(name).__name__}")
    cleaned = " ".join(as_text(name).split())
    if not cleaned:
        raise SeenBeforeError(f"a {kind} name cannot be empty")
    if len(cleaned) > MAX_LENGTH:
        raise SeenBeforeError(
            f"the {kind} name {cleaned[:30]!r}... is over {MAX_LENGTH} characters"
        )
    if any(unicodedata.category(character) == "Cc" for character in cleaned):
        raise SeenBeforeError(f"the {kind} name {cleaned!r} has a control character")
    return cleaned


def class_id(classes: Mapping[int, Class], name: str) -> int:
    ids, name = {row.name: number for number, row in classes.items()}, clean(name)
    if name in ids:
        return ids[name]
    folded = {known.casefold(): known for known in ids}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    hint = f"did you mean {folded[close[0]]!r}?" if close else "info lists the classes"
    raise SeenBeforeError(f"there is no class {name!r}; {hint}")


def safe_file_name(name: str) -> str:
    """A name that any file system takes, that stays in its folder and is not hidden."""
    short = name.encode()[:_MAX_FILE_NAME_BYTES].decode(errors="ignore")
    safe = _UNSAFE.sub("_", short)
    return f"_{safe}" if _RESERVED.match(safe) else safe


def folder_names(names: Collection[str], taken: Collection[str] = ()) -> dict[str, str]:
    """A folder for each class, distinct even on file systems that ignore case."""
    folders, taken = {}, {UNKNOWN_FOLDER, GROUPS_FILE, *map(str.casefold, taken)}
    for name in sorted(names, key=lambda name: safe_file_name(name) != name):
        folder = safe = safe_file_name(name)
        number = 1
        while folder.casefold() in taken:
            folder = f"{safe} (class)" if number == 1 else f"{safe} (class {number})"
            number += 1
        taken.add(folder.casefold())
        folders[name] = folder
    return folders
