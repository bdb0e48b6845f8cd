"""The errors that seenbefore raises on purpose. Their messages are written for users."""


class SeenBeforeError(Exception):
    """Something the user can put right; the message says what."""


class ImageError(SeenBeforeError):
    """An image cannot be read."""
