"""Fetch a file from the hub, or some spans of it. The hub's own client can neither fetch a part
nor go on after an interrupt."""

import hashlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

from seenbefore.errors import MissingWeights
from seenbefore.progress import watcher

Span = tuple[int, int | None]  # bytes, from and up to; None is the end of the file
WHOLE: tuple[Span, ...] = ((0, None),)
LONGEST_WAIT = 86_400  # seconds; a timeout that is meant as "never" overflows in the hub's client
HUB = "https://huggingface.co"
HASHED_AT_ONCE = 2**22
ATTEMPTS = 3  # in a row that bring nothing, once something has come
OFFLINE = "Without a network, run seenbefore download --into FOLDER elsewhere, and set \
SEENBEFORE_WEIGHTS to a copy of that folder"


def download(
    address: str, spans: tuple[Span, ...], path: Path, title: str, megabytes: int, sha256: str
) -> None:
    """The spans are joined in `path`, once they are known to be right: other programs trust that
    folder. What came before an interrupt is kept beside it."""
    from huggingface_hub import constants
    from huggingface_hub.utils import WeakFileLock  # type: ignore[attr-defined]

    if constants.HF_HUB_OFFLINE:
        raise MissingWeights(f"HF_HUB_OFFLINE is set. {OFFLINE}")
    address, progress = address.replace(HUB, constants.ENDPOINT, 1), watcher.get()
    partial, stage = path.with_name(f"{path.name}.incomplete"), f"Downloading {title}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with WeakFileLock(path.with_name(f"{path.name}.lock")):
            if path.exists():  # another process has fetched it meanwhile
                return
            with partial.open("ab") as file:
                for number, chunk in enumerate(_resumed(address, spans, file.tell())):
                    if not number:
                        had = f", {file.tell() // 10**6:,} MB of it done" if file.tell() else ""
                        logging.getLogger("seenbefore").warning(
                            "%s: %s MB%s, needed once.", stage, f"{megabytes:,}", had
                        )
                    file.write(chunk)
                    progress(stage, file.tell() // 10**6, megabytes)
            if sha256_of(partial) != sha256:
                partial.unlink()
                raise OSError("what came is not the file that was asked for")
            os.replace(partial, path)
    except Exception as error:  # the hub's own, its HTTP client's, or the disk's
        cause = (str(error).strip() or repr(error)).splitlines()[0]
        raise MissingWeights(f"its download failed ({cause}). {OFFLINE}") from error


def _resumed(address: str, spans: tuple[Span, ...], done: int) -> Iterator[bytes]:
    """All that follows the first `done` bytes, through broken connections."""
    attempts = 1  # a machine without a network must not wait long to learn that
    for first, stop in spans:
        start, done = first + done, 0 if stop is None else max(0, first + done - stop)
        while stop is None or start < stop:
            try:
                for chunk in _range(address, start, stop):
                    start, attempts = start + len(chunk), ATTEMPTS
                    yield chunk
                if stop is not None and start < stop:
                    raise OSError("the file ends too soon")
                break
            except Exception:
                if not (attempts := attempts - 1):
                    raise


def _range(address: str, start: int, stop: int | None) -> Iterator[bytes]:
    from huggingface_hub import constants, get_session

    # The weights are public, so the request carries neither the user's token nor a report of use.
    headers = {"Range": f"bytes={start}-{stop - 1 if stop else ''}", "Accept-Encoding": "identity"}
    patience = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, LONGEST_WAIT)
    with get_session().stream(
        "GET", address, headers=headers, timeout=patience, follow_redirects=True
    ) as answer:
        if answer.status_code == 416:  # the interrupt came after the last byte
            return
        answer.raise_for_status()
        if "html" in answer.headers.get("Content-Type", ""):  # such as a network's sign-in page
            raise OSError("a web page came in its place")
        place = start if answer.status_code == 206 else 0  # a mirror may send the whole file
        for chunk in answer.iter_bytes():
            if wanted := chunk[max(0, start - place) : stop and stop - place]:
                yield wanted
            if stop and (place + len(chunk)) >= stop:
                return
            place += len(chunk)


def sha256_of(path: Path, spans: tuple[Span, ...] = WHOLE) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for start, stop in spans:
            stop = stop or path.stat().st_size
            file.seek(start)
            for place in range(start, stop, HASHED_AT_ONCE):
                digest.update(file.read(min(HASHED_AT_ONCE, stop - place)))
    return digest.hexdigest()
