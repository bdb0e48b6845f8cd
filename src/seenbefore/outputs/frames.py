"""Rows as a pandas or Polars frame."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, ClassVar

from seenbefore.errors import SeenBeforeError


class Tabular(ABC):
    """A result that has a row for each image or subject."""

    COLUMNS: ClassVar[tuple[str, ...]]  # those that even an empty frame has

    @abstractmethod
    def records(self) -> Iterator[dict[str, Any]]:
        """Flat, and named as the columns of the command's CSV."""

    def to_pandas(self) -> Any:
        return _library("pandas").DataFrame(self._columns)

    def to_polars(self) -> Any:
        return _library("polars").DataFrame(self._columns, strict=False)

    @cached_property
    def _columns(self) -> dict[str, list[Any]]:
        """Kept, since a notebook's cell may be run again."""
        rows = list(self.records())
        names = dict.fromkeys(self.COLUMNS) | {name: None for row in rows for name in row}
        return {name: [row.get(name) for row in rows] for name in names}


def _library(name: str) -> ModuleType:
    if not find_spec(name):
        raise SeenBeforeError(f"this needs {name}; run: pip install {name}")
    return import_module(name)
