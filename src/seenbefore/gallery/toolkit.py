"""The encoders and views that a gallery may use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from sqlite3 import Connection

import numpy as np

from seenbefore.encoders.builtin import BUILT_IN, DINOV2_SMALL, EFFICIENTNET_B0
from seenbefore.encoders.custom import CustomEncoder
from seenbefore.encoders.embedder import Blend, Embedder
from seenbefore.encoders.spec import COLOUR, Encoder, View
from seenbefore.errors import SeenBeforeError
from seenbefore.files import PathLike, user_path
from seenbefore.scoring.meta import META
from seenbefore.scoring.protocol import Head, Settings
from seenbefore.store import state
from seenbefore.store.serialisation import AUTOMATIC


@dataclass(frozen=True)
class Toolkit:
    name: str  # AUTOMATIC, a built-in encoder, or the custom one
    custom: CustomEncoder | None = None

    @classmethod
    def of(cls, database: Connection) -> "Toolkit":
        return cls(state.preferences(database).encoder, state.custom_encoder(database))

    @classmethod
    def named(cls, encoder: PathLike) -> "Toolkit":
        if (name := str(encoder).lower()) in (AUTOMATIC, *BUILT_IN):
            return cls(name)
        if not user_path(encoder).is_file():
            choices = ", ".join([AUTOMATIC, *BUILT_IN])
            raise SeenBeforeError(
                f"there is no encoder or file {encoder}; use {choices} or an ONNX file"
            )
        custom = CustomEncoder.read(user_path(encoder))
        return cls(custom.name, custom)

    @property
    def encoders(self) -> Mapping[str, Encoder]:
        return {self.name: self.custom} if self.custom else BUILT_IN

    @property
    def views(self) -> tuple[View, ...]:
        if self.name == AUTOMATIC and not self.custom:
            return (*DINOV2_SMALL.views, EFFICIENTNET_B0.views[0], COLOUR)
        return self.encoders[self.name].views

    @property
    def head(self) -> Head | None:
        training = self.custom.training if self.custom else None
        return training.head if training and training.has_head else None

    def equipped(self, settings: Settings) -> Settings:
        """With the encoder's meta-classifier. A wish for one lapses while there is none."""
        lapsed = settings.scorer == META and not self.head
        return replace(
            settings, head=self.head, scorer=Settings.scorer if lapsed else settings.scorer
        )

    def saw(self, digests: Sequence[bytes]) -> np.ndarray:
        """For each image, whether the encoder is known to have been trained on it."""
        training = self.custom.training if self.custom else None
        return training.saw(digests) if training else np.zeros(len(digests), bool)

    def patch_view(self, blend: Blend) -> View | None:
        """The main encoder's patches, as near as it offers them to the layer that is used."""
        main = next(view for view in blend.gains if view != COLOUR)
        if not self.custom or self.custom.adapted:
            return main._replace(pooling="grid")
        return next((view for view in self.custom.views if view.pooling == "grid"), None)

    def embedder(self, blend: Blend) -> Embedder:
        return Embedder(self.encoders, blend.shape, blend.gains)
