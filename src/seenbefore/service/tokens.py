"""The two secrets that open a served gallery."""

import json
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from seenbefore.atomic import written_whole
from seenbefore.errors import SeenBeforeError

SHORTEST = 16
Rights = Literal["full", "classify"]


@dataclass(frozen=True)
class Tokens:
    full: str
    classify: str

    @classmethod
    def at(cls, path: Path) -> "Tokens":
        """Made at first use, in a file that only its owner can read."""
        if not path.exists():
            made = cls(secrets.token_urlsafe(24), secrets.token_urlsafe(24))
            with written_whole(path, mode=0o600) as partial:
                partial.write_text(json.dumps(asdict(made), indent=2))
        try:
            tokens = cls(**json.loads(path.read_bytes()))
            if min(len(tokens.full.encode()), len(tokens.classify.encode())) < SHORTEST:
                raise ValueError
        except (ValueError, TypeError, AttributeError):
            raise SeenBeforeError(f"{path} is damaged; delete it to get new tokens") from None
        return tokens

    def rights(self, authorization: bytes) -> Rights | None:
        """Of a request with that header."""
        scheme, _, token = authorization.partition(b" ")
        offered = token.strip() if scheme.lower() == b"bearer" else b""
        if secrets.compare_digest(offered, self.full.encode()):
            return "full"
        return "classify" if secrets.compare_digest(offered, self.classify.encode()) else None
