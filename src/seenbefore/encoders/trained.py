"""What `train` leaves inside its ONNX file, beside the graph."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from seenbefore.encoders.runtime.cpu import Network
from seenbefore.encoders.spec import Pooling
from seenbefore.packing import pack, unpack

INITIALIZER = "seenbefore/training"  # a constant that no node reads
DIGEST_BYTES = 8
_WEIGHT = "weights/"


@dataclass(frozen=True)
class Training:
    blob: bytes = field(repr=False)

    @classmethod
    def of(
        cls,
        network: dict[str, Any],
        views: Collection[tuple[int, Pooling]],
        weights: Mapping[str, np.ndarray],
        seen: Iterable[bytes],
        head: bytes = b"",
    ) -> "Training":
        digests = b"".join(sorted({digest[:DIGEST_BYTES] for digest in seen}))
        arrays = {_WEIGHT + name: value for name, value in weights.items()}
        arrays |= {"seen": np.frombuffer(digests, np.uint8), "head": np.frombuffer(head, np.uint8)}
        return cls(pack({"network": network, "views": list(views)}, **arrays))

    @cached_property
    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return unpack(self.blob)

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.blob).hexdigest()

    @property
    def network(self) -> dict[str, Any]:
        """Its `name`, and whatever else it takes to build it again."""
        return self._parts[0]["network"]

    @property
    def views(self) -> list[tuple[int, Pooling]]:
        return self._parts[0]["views"]

    @property
    def weights(self) -> dict[str, np.ndarray]:
        """Of a built-in network, only those that training changed."""
        return {
            name.removeprefix(_WEIGHT): value.astype(np.float32)
            for name, value in self._parts[1].items()
            if name.startswith(_WEIGHT)
        }

    def saw(self, digests: Iterable[bytes]) -> np.ndarray:
        """For each image's digest, whether the encoder was trained on that image."""
        seen = set(map(bytes, self._parts[1]["seen"].reshape(-1, DIGEST_BYTES)))
        return np.array([digest[:DIGEST_BYTES] in seen for digest in digests], bool)

    @property
    def has_head(self) -> bool:
        return bool(self._parts[1]["head"].size)

    @cached_property
    def _head(self) -> Network:
        return Network.load(f"{self.key} head", self._parts[1]["head"].tobytes, exact=True)

    def head(self, sets: np.ndarray) -> np.ndarray:
        """The meta-classifier."""
        return self._head(sets)["logits"]
