"""What a gallery was told to prefer, what it chose and what it fitted: JSON and arrays only."""

from dataclasses import asdict, dataclass, field
from sqlite3 import Connection
from typing import Any

import numpy as np

from seenbefore.encoders.custom import CustomEncoder
from seenbefore.encoders.embedder import Blend
from seenbefore.encoders.pooling import Basis
from seenbefore.encoders.spec import Shape, View
from seenbefore.encoders.trained import Training
from seenbefore.packing import pack, unpack
from seenbefore.scoring.calibration import Calibration, Goal
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.fitting import Fit
from seenbefore.scoring.metric import Metric
from seenbefore.scoring.protocol import Settings
from seenbefore.scoring.tuning import Recipe

AUTOMATIC = "auto"


@dataclass(frozen=True)
class Preferences:
    encoder: str = AUTOMATIC
    fast: bool = False
    goal: Goal = field(default_factory=Goal)
    scoring: dict[str, Any] = field(default_factory=dict)  # the `Settings` that the user has set


@dataclass(frozen=True)
class Tuning:
    recipe: Recipe
    examples: int  # the gallery's size when the recipe was chosen
    classes: int


def get(database: Connection, key: str) -> bytes | None:
    row = database.execute("SELECT value FROM state WHERE key = ?", [key]).fetchone()
    return row[0] if row else None


def put(database: Connection, key: str, value: bytes | None) -> None:
    if value is None:
        database.execute("DELETE FROM state WHERE key = ?", [key])
    else:
        database.execute("REPLACE INTO state VALUES (?, ?)", [key, value])


def preferences(database: Connection) -> Preferences:
    if (blob := get(database, "preferences")) is None:
        return Preferences()
    facts = unpack(blob)[0]
    return Preferences(facts["encoder"], facts["fast"], Goal(**facts["goal"]), facts["scoring"])


def put_preferences(database: Connection, chosen: Preferences) -> None:
    put(database, "fit", None)  # it served the old ones
    put(database, "preferences", pack(asdict(chosen)))


def tuning(database: Connection) -> Tuning | None:
    if (blob := get(database, "tuning")) is None:
        return None
    facts, arrays = unpack(blob)
    views = [View(*view) for view in facts["views"]]
    blend = Blend(
        Shape(*facts["shape"]),
        dict(zip(views, facts["gains"], strict=True)),
        {
            view: Basis(arrays[f"mean{number}"], arrays[f"axes{number}"])
            for number, view in enumerate(views)
            if view.pooling == "grid"
        },
        View(*facts["detail"]) if facts["detail"] else None,
    )
    shares = dict(zip(views, facts["shares"], strict=True))
    recipe = Recipe(blend, Settings(**facts["settings"]), shares, **facts["grounds"])
    return Tuning(recipe, facts["examples"], facts["classes"])


def put_tuning(database: Connection, chosen: Tuning) -> None:
    recipe, blend = chosen.recipe, chosen.recipe.blend
    facts = {
        "shape": blend.shape,
        "views": list(blend.gains),
        "gains": list(blend.gains.values()),
        "shares": [recipe.shares[view] for view in blend.gains],
        "detail": blend.detail,
        "settings": _facts(recipe.settings),
        "grounds": {"measured": recipe.measured, "speedup": recipe.speedup, "loss": recipe.loss},
        "examples": chosen.examples,
        "classes": chosen.classes,
    }
    arrays = {
        f"{part}{number}": array
        for number, view in enumerate(blend.gains)
        if view in blend.bases
        for part, array in vars(blend.bases[view]).items()
    }
    put(database, "tuning", pack(facts, **arrays))


def fit(database: Connection) -> Fit | None:
    if (blob := get(database, "fit")) is None:
        return None
    facts, arrays = unpack(blob)
    return Fit(
        Settings(**facts["settings"]),
        Metric(**arrays),
        Calibration(**facts["calibration"]),
        facts["length"],
        tuple(facts["sizes"]),
    )


def put_fit(database: Connection, fitted: Fit) -> None:
    facts = {
        "settings": _facts(fitted.settings),
        "calibration": asdict(fitted.calibration),
        "length": fitted.length,
        "sizes": fitted.sizes,
    }
    put(database, "fit", pack(facts, **vars(fitted.metric)))


def frames(database: Connection) -> Examples:
    """Images of nothing, embedded. Every fitted gallery has them."""
    return Examples(**unpack(get(database, "frames") or b"")[1])


def put_frames(database: Connection, embedded: Examples) -> None:
    arrays = {name: array for name, array in vars(embedded).items() if array is not None}
    put(database, "frames", pack({}, **arrays))


def custom_encoder(database: Connection) -> CustomEncoder | None:
    if (blob := get(database, "encoder")) is None:
        return None
    facts, arrays = unpack(blob)
    return CustomEncoder(
        facts["name"],
        arrays["graph"].tobytes(),
        Shape(*facts["shape"]) if facts["shape"] else None,
        tuple(View(*view) for view in facts["views"]),
        tuple(facts["trained_on"]),
        Training(arrays["training"].tobytes()) if "training" in arrays else None,
    )


def put_custom_encoder(database: Connection, encoder: CustomEncoder | None) -> None:
    blob = None
    if encoder:
        facts = {"name": encoder.name, "shape": encoder.fixed_shape, "views": encoder.views}
        arrays = {"graph": np.frombuffer(encoder.graph, np.uint8)}
        if encoder.training:
            arrays["training"] = np.frombuffer(encoder.training.blob, np.uint8)
        blob = pack(facts | {"trained_on": encoder.trained_on}, **arrays)
    put(database, "encoder", blob)


def _facts(settings: Settings) -> dict[str, Any]:
    """A meta-classifier is stored with its encoder."""
    return vars(settings) | {"head": None}
