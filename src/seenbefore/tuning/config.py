"""What tuning chose."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from seenbefore import priors
from seenbefore.encoders.features import FeatureSpec
from seenbefore.encoders.registry import STRONG, TEXT_TOWER, TEXT_VIEW
from seenbefore.encoders.spec import Head, View
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.whitening import affordable_copies
from seenbefore.tuning.search import layout_view


class Contest(NamedTuple):
    """The stronger encoders against the small ones alone."""

    work: float  # of the former, over that of the latter
    errors: tuple[float, float] | None  # 1 - OSCR, without them and with them, if measured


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
    contest: Contest | None = None  # if there was one, whoever won
    lacked: tuple[str, ...] = ()  # weights that it would have tried, each with the cause

    @classmethod
    def for_descriptions(cls) -> "TunedConfig":
        """Of a gallery whose classes have no examples."""
        assert STRONG.fixed_shape
        features = FeatureSpec.of_views(STRONG.fixed_shape, [TEXT_VIEW])
        return cls(features, Settings(), features.gains, measured=False)

    @property
    def text_gain(self) -> float | None:
        """That of the view that texts can be compared with, if the gallery uses it."""
        return self.features.gains.get(TEXT_VIEW)

    @property
    def unread_when_worn(self) -> int:
        """The text view knows a design by its legend, which a real camera's wear makes illegible
        where worn copies do not. Beside drawings it stays, since there every photo is worn."""
        return TEXT_TOWER.width if self.text_gain and self.layouts and not self.drawings else 0

    @property
    def drawings(self) -> bool:
        """Whether the examples are the artwork of designs."""
        return self.layouts and self.flatness > priors.DRAWING

    @property
    def layouts(self) -> bool:
        return layout_view(dict(self.shares)) is not None

    def settings_for(self, examples: int, asked: Mapping[str, Any], head: Head | None) -> Settings:
        """In a gallery of that size, with the settings that the user has `asked` for."""
        copies = affordable_copies(examples) if self.layouts else 0
        return replace(self.settings, whitening_copies=copies, **asked).with_head(head)
