"""The errors that seenbefore raises on purpose. Their messages are written for users."""


class SeenBeforeError(Exception):
    """Something the user can put right; the message says what."""


class ImageError(SeenBeforeError):
    """An image cannot be read."""


class TooLarge(ImageError):
    """An image has more pixels than are allowed."""


class StorageError(SeenBeforeError):
    """A file of seenbefore's own is damaged, busy or cannot be written."""
