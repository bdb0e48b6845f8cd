"""The encoders and views that a gallery may use."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from seenbefore.encoders import hub
from seenbefore.encoders.custom import CustomEncoder
from seenbefore.encoders.features import FeatureSpec
from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.registry import AUTOMATIC_VIEWS, BUILT_IN
from seenbefore.encoders.spec import COLOUR, Encoder, Head, Shape, View
from seenbefore.errors import SeenBeforeError
from seenbefore.files import PathLike, user_path
from seenbefore.options import AUTOMATIC

DECODING_COST = 0.05


@dataclass(frozen=True)
class EncoderSet:
    name: str  # AUTOMATIC, a built-in encoder, or the custom one
    custom: CustomEncoder | None = None

    @classmethod
    def named(cls, encoder: PathLike) -> "EncoderSet":
        if (name := str(encoder).lower()) in (AUTOMATIC, *BUILT_IN):
            return cls(name)
        if (path := user_path(encoder)).is_file():
            custom = CustomEncoder.read(path)
        elif isinstance(encoder, str) and hub.is_model_name(encoder):
            custom = CustomEncoder.read(hub.exported(encoder), encoder)
        else:
            choices = ", ".join([AUTOMATIC, *BUILT_IN])
            raise SeenBeforeError(
                f"there is no encoder or file {encoder}; use {choices}, an ONNX file, or a model "
                "on the hub such as timm/resnet18.a1_in1k"
            )
        return cls(custom.name, custom)

    def __getitem__(self, name: str) -> Encoder:
        return self.custom if self.custom and name == self.custom.name else BUILT_IN[name]

    @property
    def views(self) -> tuple[View, ...]:
        """Those to choose from, the main encoder's first."""
        return AUTOMATIC_VIEWS if self.automatic else self[self.name].views

    @property
    def automatic(self) -> bool:
        return self.name == AUTOMATIC and not self.custom

    @property
    def main(self) -> Encoder:
        return self[self.views[0].encoder]

    def pretrained(self, name: str) -> Pretrained | None:
        """The built-in encoder that it is, or that it was adapted from."""
        encoder = self[name]
        return encoder.adapted if isinstance(encoder, CustomEncoder) else BUILT_IN[name]

    def cost(self, views: Collection[View], shape: Shape) -> float:
        """The work for one image; DINOv2-small at 224x224 is about 1."""
        return DECODING_COST + sum(
            self[name].cost(max(view.layer for view in views if view.encoder == name))
            * math.prod(self.shape(name, shape))
            / 224**2
            for name in {view.encoder for view in views if view != COLOUR}
        )

    def shape(self, name: str, usual: Shape) -> Shape:
        """What that encoder sees in a gallery whose shape is the `usual` one."""
        return self[name].fixed_shape or usual

    @property
    def head(self) -> Head | None:
        training = self.custom.training if self.custom else None
        return training.head if training and training.has_head else None

    def saw(self, digests: Sequence[bytes]) -> np.ndarray:
        """For each image, whether the encoder is known to have been trained on it."""
        training = self.custom.training if self.custom else None
        return training.saw(digests) if training else np.zeros(len(digests), bool)

    def grid_view(self, features: FeatureSpec) -> View | None:
        """The main encoder's patches, as near as it offers them to the layer that is used."""
        main = next(view for view in features.gains if view != COLOUR)
        if self.pretrained(main.encoder):
            return main._replace(pooling="grid")
        return next((view for view in self.views if view.pooling == "grid"), None)
