"""Get the makers' weights: from a folder, from the hub's cache, or once from the hub."""

import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load

from seenbefore.errors import SeenBeforeError

FILE = "model.safetensors"
FOLDER_VARIABLE = "SEENBEFORE_WEIGHTS"


@dataclass(frozen=True)
class Release:
    repository: str
    revision: str
    sha256: str
    megabytes: int
    licence: str


@lru_cache(maxsize=2)
def read_weights(name: str, release: Release) -> dict[str, np.ndarray]:
    folder = os.environ.get(FOLDER_VARIABLE)
    path = Path(folder, name, FILE) if folder else _download(name, release)
    if not path.is_file():
        raise SeenBeforeError(f"{path} is missing; copy it from {_address(release)}")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != release.sha256:
        raise SeenBeforeError(
            f"{path.resolve()} is damaged or holds other weights; delete it, "
            f"or replace it with {_address(release)}"
        )
    return load(content)


def _address(release: Release) -> str:
    return f"https://huggingface.co/{release.repository}/resolve/{release.revision}/{FILE}"


def _download(name: str, release: Release) -> Path:
    from huggingface_hub import constants, hf_hub_download

    # The hub reads its variable once, on import, which may have come before this.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        # With a commit as the revision, a cached file is returned without any request.
        # The weights are public, so the user's token stays at home.
        return Path(
            hf_hub_download(release.repository, FILE, revision=release.revision, token=False)
        )
    except Exception as error:  # the hub's own, its HTTP client's, or the disk's
        raise SeenBeforeError(
            f"cannot download the weights of {name} ({release.megabytes} MB, needed once): "
            f"{str(error).strip().splitlines()[0]}\n"
            f"Without a network, save {_address(release)} as FOLDER/{name}/{FILE} "
            f"and set {FOLDER_VARIABLE}=FOLDER."
        ) from error
