"""What a gallery keeps of an image."""

from dataclasses import dataclass

from PIL import Image

from seenbefore.images.decode import TAKEN, decode, encode
from seenbefore.images.duplicates import digest, fingerprint


@dataclass(frozen=True)
class ReducedCopy:
    digest: bytes  # of the original's pixels
    copy_digest: bytes  # of the pixels of `file`, which an export gives back
    fingerprint: bytes
    file: bytes
    taken: float | None = None  # its capture time, which `file` lacks
    origin: bytes | None = None  # see `Item.origin`

    @classmethod
    def of(cls, image: Image.Image, origin: bytes | None = None) -> "ReducedCopy":
        file = encode(image)
        taken = image.info.get(TAKEN)
        return cls(digest(image), digest(decode(file)), fingerprint(image), file, taken, origin)
