"""From names and descriptions to the phrases that the text tower reads, and their vectors."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from seenbefore.arrays import unit
from seenbefore.encoders.registry import TEXT_TOWER
from seenbefore.progress import Progress, counted

VAGUE = "a photo."  # says nothing of any class
_FRAME = re.compile(r"^(an? )?(photo(graph)?|picture|image) of |\.$", re.IGNORECASE)
_NUMBERING = re.compile(r"^(\d+\.|0\d+[_-])\s*(?=\D)")  # 001.Snowy_Owl, but not 2-door car
_JOINTS = re.compile(r"[\s_-]+|(?<=[a-z]{2})(?=[A-Z][a-z])")


def bare(text: str) -> str:
    """Bare names score better than any frame around them."""
    return _JOINTS.sub(" ", _FRAME.sub("", _NUMBERING.sub("", text))).strip().lower() or text


def offered_phrases(
    classes: Mapping[int, tuple[str, str | None, str | None]],
) -> dict[int, list[str]]:
    """From each class's name, group and description. A name is only a code if it has no word, or
    just the words that most others have: `c017`, `SKU-4471`, `plate 7`."""
    words = {label: _words(name) for label, (name, _, _) in classes.items()}
    uses, offered = Counter(words.values()), {}
    groups = {group for _, group, _ in classes.values()}
    for label, (name, group, description) in classes.items():
        meant = (
            [bare(name)] if words[label] and uses[words[label]] <= max(1, len(words) / 2) else []
        )
        if group and len(groups) > 1 and _words(group):
            meant.append(", ".join([*meant, bare(group)]))
        if description:
            meant.append(bare(description))
        if meant:
            offered[label] = list(dict.fromkeys(meant))
    return offered


def _words(name: str) -> tuple[str, ...]:
    parts = (part for part in bare(name).split() if not any(map(str.isdigit, part)))
    return tuple(p for p in parts if sum(map(str.isalpha, p)) >= (2 if p.isascii() else 1))


class Phrasebook:
    """Embeds a phrase only if it is not among those `known`. `used` has all that were asked for."""

    def __init__(self, known: Mapping[str, np.ndarray], progress: Progress) -> None:
        self.known, self._progress = dict(known), progress
        self.used: dict[str, np.ndarray] = {}

    def learn(self, phrases: Iterable[str]) -> None:
        if new := [phrase for phrase in dict.fromkeys(phrases) if phrase not in self.known]:
            made = counted(TEXT_TOWER(new), self._progress, "Reading names", len(new))
            self.known |= {p: v.astype(np.float16) for p, v in zip(new, made, strict=True)}

    def vectors(self, phrases: Sequence[str]) -> np.ndarray:
        self.learn(phrases)
        self.used |= {phrase: self.known[phrase] for phrase in phrases}
        rows = [self.known[phrase] for phrase in phrases]
        return np.array(rows, np.float32).reshape(len(phrases), TEXT_TOWER.width)

    def described(self, descriptions: Sequence[str]) -> np.ndarray:
        """With no example to set it against, a second wording steadies a description."""
        plain = list(map(bare, descriptions))
        framed = [f"a photo of {text}." for text in plain]
        self.learn([*plain, *framed])
        return unit(2 * self.vectors(plain) + self.vectors(framed))
