"""Labels that only say what kind of thing a camera trap's detector saw, and so are no classes."""

from collections.abc import Iterable

from seenbefore.results import Kind

KINDS: dict[str, Kind] = {
    "animal": "animal", "person": "person", "people": "person", "human": "person",
    "vehicle": "vehicle",
}  # fmt: skip
SUBJECT: Kind = "animal"
BYSTANDERS = ("person", "vehicle")


def kind_of(label: str) -> Kind | None:
    return KINDS.get(label.lower())


def are_kinds(labels: Iterable[str]) -> bool:
    """Among classes, "person" is as much a subject as any."""
    kinds = set(map(kind_of, labels))
    return SUBJECT in kinds and None not in kinds
