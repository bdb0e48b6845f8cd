"""The makers' files: where they lie on this machine, and what they hold."""

import json
import os
import shutil
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from seenbefore.atomic import written_whole
from seenbefore.encoders.download import WHOLE, Span, download, sha256_of
from seenbefore.encoders.runtime.cache import cached
from seenbefore.errors import MissingWeights, SeenBeforeError
from seenbefore.files import make_folder

FOLDER_VARIABLE, LIMIT_VARIABLE = "SEENBEFORE_WEIGHTS", "SEENBEFORE_MAX_DOWNLOAD"


@dataclass(frozen=True)
class Release:
    """A file on the hub at a pinned revision, or the `part` of it that is needed."""

    repository: str
    revision: str
    sha256: str
    megabytes: int
    licence: str
    file: str = "model.safetensors"
    part: str = ""
    spans: tuple[Span, ...] = WHOLE  # of the part: the header, and a run of tensors

    @property
    def address(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{self.file}"

    @property
    def saved_as(self) -> str:
        return f"{self.file}.{self.part}" if self.part else self.file

    def title(self, encoder: str) -> str:
        part = self.part.replace("-", " ") or Path(self.file).stem
        return encoder if part == "model" else f"the {part} of {encoder}"


def locate(encoder: str, release: Release, into: Path | None = None, asked: bool = False) -> Path:
    """The file, checked, and downloaded if need be. Only what the user has `asked` for goes into
    a folder of weights, or past the limit."""
    chosen = into or os.environ.get(FOLDER_VARIABLE)
    folder = Path(chosen, encoder) if chosen else _hub_folder(release)
    whole, path, title = folder / release.file, folder / release.saved_as, release.title(encoder)
    if whole.is_file():
        path = whole
    elif not path.is_file() and asked and (held := _hub_folder(release) / path.name).is_file():
        make_folder(folder)
        with written_whole(path) as partial:
            shutil.copyfile(held, partial)
    elif not path.is_file():
        try:
            if chosen and not asked:
                raise MissingWeights(
                    f"{FOLDER_VARIABLE} is set, and {folder} lacks it. Run seenbefore download, "
                    f"or save {release.address} there"
                )
            if not asked:
                check_allowed(release.megabytes, "Run seenbefore download")
            download(release.address, release.spans, path, title, release.megabytes, release.sha256)
            return path
        except MissingWeights as error:
            raise MissingWeights(
                f"{title} ({release.megabytes:,} MB) is missing: {error}"
            ) from None
    spans = release.spans if path == whole else WHOLE
    if (sha256_of if asked else _known_sha256)(path, spans) != release.sha256:
        raise SeenBeforeError(
            f"{path.resolve()} is damaged or holds other weights; delete it, "
            f"or put {release.address} in its place"
        )
    return path


def _known_sha256(path: Path, spans: tuple[Span, ...]) -> str:
    """A gigabyte takes seconds, so a file is read again only once it has been written to."""
    facts = path.stat()
    state = path.resolve(), spans, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
    return cached(repr(state), lambda: sha256_of(path, spans).encode()).decode()


@lru_cache(maxsize=2)
def read_weights(encoder: str, release: Release) -> dict[str, np.ndarray]:
    """Mapped from the file, so that a large table costs only the rows that are read.
    safetensors itself can neither do that nor open a part."""
    path = locate(encoder, release)
    content = np.asarray(np.memmap(path, mode="r"))
    data = 8 + int.from_bytes(content[:8], "little")
    first, last = release.spans[-1]
    left_out = max(0, first - data) if path.name != release.file else 0
    tensors = {}
    for name, facts in json.loads(content[8:data].tobytes()).items():
        start, stop = (data + offset for offset in facts.get("data_offsets", (0, 0)))
        if facts.get("dtype") in ("F32", "I64") and first <= start and stop <= (last or stop):
            kind = "<f4" if facts["dtype"] == "F32" else "<i8"
            values = content[start - left_out : stop - left_out].view(kind)
            tensors[name] = values.reshape(facts["shape"])
    return tensors


def _hub_folder(release: Release) -> Path:
    """As the hub lays its cache out, so that other programs' downloads serve us, and ours them."""
    from huggingface_hub import constants

    repository = f"models--{release.repository.replace('/', '--')}"
    return Path(constants.HF_HUB_CACHE, repository, "snapshots", release.revision)


def check_allowed(megabytes: int, remedy: str) -> None:
    limit = os.environ.get(LIMIT_VARIABLE, "").strip()
    if limit and not limit.isdecimal():
        raise SeenBeforeError(f"{LIMIT_VARIABLE} is a number of megabytes, not {limit!r}")
    if limit and megabytes > int(limit):
        raise MissingWeights(f"{LIMIT_VARIABLE} allows {limit} MB. {remedy}")
