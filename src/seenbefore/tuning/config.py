"""What tuning chose."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from seenbefore.encoders.features import FeatureSpec
from seenbefore.encoders.spec import Head, View
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.whitening import affordable_copies
from seenbefore.tuning.search import layout_view


@dataclass(frozen=True)
class TunedConfig:
    """What tuning chose, and on what grounds."""

    features: FeatureSpec
    settings: Settings
    shares: Mapping[View, float]  # of the variance
    measured: bool  # by cross-validation; otherwise it is the first guess
    flatness: float = 0  # of the usual example
    speedup: float | None = None  # for `tune --fast`: the work that the default takes, over this
    loss: float | None = None  # and the OSCR that it gave up, if that could be measured

    @property
    def layouts(self) -> bool:
        return layout_view(dict(self.shares)) is not None

    def settings_for(self, examples: int, asked: Mapping[str, Any], head: Head | None) -> Settings:
        """In a gallery of that size, with the settings that the user has `asked` for."""
        copies = affordable_copies(examples) if self.layouts else 0
        return replace(self.settings, whitening_copies=copies, **asked).with_head(head)
