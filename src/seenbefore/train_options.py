"""What a training run can be told, and each recipe's defaults."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from seenbefore.errors import SeenBeforeError
from seenbefore.files import PathLike
from seenbefore.options import DEVICES

THESIS_NETS = ("resnet", "vgg")
RECIPES = ("adapt", *THESIS_NETS, "meta", "meta-joint")
# The default margin. ArcFace's is in radians; SphereFace's multiplies the angle.
MARGINS = {"arcface": 0.2, "cosface": 0.1, "sphereface": 1.35, "triplet": 0.2}
LOSSES = ("softmax", *MARGINS, "autoencoder")
SCALED_LOSSES = ("arcface", "cosface")
SIDES = (32, 448)  # five poolings need 32 pixels, and examples are kept at 448
WANTED_CONFIDENCE = 0.99

_THESIS = {
    "loss": "arcface", "scale": 16.0, "learning_rate": 1e-3, "epochs": 40,
    "size": (128, 64), "embedding_size": 32,
}  # fmt: skip
DEFAULTS: dict[str, dict[str, Any]] = {
    "adapt": {"loss": "cosface", "scale": 32.0, "learning_rate": 3e-5, "epochs": 8},
    "resnet": _THESIS,
    "vgg": _THESIS,
    "meta": {"loss": "triplet", "learning_rate": 1e-3, "epochs": 20, "size": (224, 224)},
    "meta-joint": {"loss": "triplet", "learning_rate": 1e-4, "epochs": 20, "size": (224, 224)},
}


@dataclass(frozen=True)
class Options:
    """None stands for the recipe's default."""

    recipe: str = "adapt"
    loss: str | None = None
    margin: float | None = None
    scale: float | Literal["auto"] | None = None  # auto: the thesis's heuristic
    size: tuple[int, int] | None = None  # width, height
    colour: bool = False  # the thesis's nets see grey without it
    embedding_size: int | None = None
    group_head: bool = False
    boxes: PathLike | None = None  # a CSV file of boxes to mask
    mask: float | None = None  # the chance for each box
    learning_rate: float | None = None
    epochs: int | None = None
    hold_out: float = 0.2  # the share of classes, and of the others' examples
    search: int = 0  # trials
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        for name, choices in (("recipe", RECIPES), ("loss", LOSSES), ("device", DEVICES)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise SeenBeforeError(f"there is no {name} {value!r}; use {', '.join(choices)}")
        self._check_fit()
        self._check_ranges()

    def __getitem__(self, name: str) -> Any:
        """The value that was given, or else the default."""
        if (value := getattr(self, name)) is not None:
            return value
        if name == "margin":
            return MARGINS.get(self["loss"])
        if name == "mask":
            return 0.5 if self.boxes else None
        if name == "scale" and self["loss"] not in SCALED_LOSSES:
            return None
        return DEFAULTS[self.recipe].get(name)

    def for_classes(self, classes: int) -> "Options":
        """With the scale worked out (Haushofer, 2021, eq. 2.18), if it is `auto`."""
        odds = WANTED_CONFIDENCE / (1 - WANTED_CONFIDENCE)
        return replace(self, scale=math.log(odds * (classes - 1))) if self.scale == "auto" else self

    def _check_fit(self) -> None:
        recipe, loss = f"the recipe {self.recipe}", f"the loss {self['loss']}"
        thesis, meta = self.recipe in THESIS_NETS, self.recipe.startswith("meta")
        for name, applies, to in (
            ("loss", not meta or self["loss"] == "triplet", recipe),
            ("group_head", not meta, recipe),
            ("size", self.recipe != "adapt", recipe),
            ("colour", thesis, recipe),
            ("embedding_size", thesis, recipe),
            ("margin", self["loss"] in MARGINS, loss),
            ("scale", self["loss"] in SCALED_LOSSES, loss),
            ("mask", self.boxes, "training without a file of boxes"),
            ("search", self.hold_out or not self.search, "training that holds nothing out"),
        ):
            if not applies and getattr(self, name) is not None and getattr(self, name) is not False:
                raise SeenBeforeError(f"{name.replace('_', ' ')} does not apply to {to}")
        if self.loss == "autoencoder" and not thesis:
            raise SeenBeforeError(f"the loss autoencoder does not apply to {recipe}")

    def _check_ranges(self) -> None:
        least, most = (1, 4) if self["loss"] == "sphereface" else (0, 1.5)
        for name, low, high, whole in (
            ("margin", least, most, False),
            ("scale", 0.01, 1000, False),
            ("embedding_size", 2, 4096, True),
            ("mask", 0, 1, False),
            ("learning_rate", 1e-9, 1, False),
            ("epochs", 1, 100_000, True),
            ("hold_out", 0, 0.5, False),
            ("search", 0, 10_000, True),
            ("seed", 0, 2**32 - 1, True),
        ):
            value = getattr(self, name)
            if value is None or (name, value) == ("scale", "auto"):
                continue
            if isinstance(value, str) or not low <= value <= high or (whole and value % 1):
                raise SeenBeforeError(
                    f"{name.replace('_', ' ')} must be a {'whole ' if whole else ''}number "
                    f"from {low} to {high}, not {value!r}"
                )
        if self.size and not all(SIDES[0] <= side <= SIDES[1] for side in self.size):
            raise SeenBeforeError(f"each side must be from {SIDES[0]} to {SIDES[1]} pixels")
