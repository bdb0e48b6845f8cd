"""The errors that seenbefore raises on purpose. Their messages are written for users."""

import os
from collections.abc import Sequence

GALLERY = "{gallery}"


class SeenBeforeError(Exception):
    """Something the user can put right; the message says what."""

    def __init__(self, message: str, gallery: os.PathLike[str] | None = None) -> None:
        """The path of the `gallery` takes the place of the message's first `{gallery}`."""
        self.without_path = message.replace(GALLERY, "the gallery", 1) if gallery else message
        super().__init__(message.replace(GALLERY, str(gallery), 1) if gallery else message)


class NothingAdded(SeenBeforeError):
    """No image could be read. The message names the first, and `failed` has each with its cause."""

    failed: Sequence[tuple[str, str]] = ()


class ImageError(SeenBeforeError):
    """An image cannot be read."""


class TooLarge(ImageError):
    """An image has more pixels than are allowed."""


class NothingFound(ImageError):
    """A scene shows no subject, so there is nothing to embed."""


class MissingWeights(SeenBeforeError):
    """An encoder's weights are not on this machine, and cannot or may not be downloaded."""


class Stale(SeenBeforeError):
    """The gallery is no longer at the revision that the work began on."""


class StorageError(SeenBeforeError):
    """A file of seenbefore's own is damaged, busy or cannot be written."""


class Busy(StorageError):
    """Another command is changing the gallery."""


class DerivedDamage(StorageError):
    """The damaged part of a gallery can be worked out again from its examples."""


def error_code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
