"""The file format of a gallery's state. Each key is spelt out here, so that no rename in the code
changes it. A change to a key or its meaning needs a new format, and a step in `migrations`.
The keys that came with formats 4 and 5 are read with `get`, since a migrated gallery lacks them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from seenbefore import priors
from seenbefore.detection.finder import Finder
from seenbefore.detection.head import Head
from seenbefore.detection.trimming import Trimmer
from seenbefore.detection.windows import Survey
from seenbefore.encoders.custom import CustomEncoder
from seenbefore.encoders.features import FeatureSpec
from seenbefore.encoders.pooling import Basis
from seenbefore.encoders.spec import Shape, View
from seenbefore.encoders.trained import Training
from seenbefore.options import AUTOMATIC
from seenbefore.packing import pack, unpack
from seenbefore.scoring.descriptions import Descriptions
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.name_evidence import NameEvidence
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.texts import Texts
from seenbefore.scoring.wear import ScoreMap, WearProbe
from seenbefore.scoring.whitening import Whitening
from seenbefore.tuning.calibration import Calibration, Goal
from seenbefore.tuning.cascade import Cascade, Exits, FirstStage
from seenbefore.tuning.config import Contest, TunedConfig
from seenbefore.tuning.field import Field
from seenbefore.tuning.fitting import Fit
from seenbefore.tuning.probability import ProbabilityCurve
from seenbefore.tuning.worn import WornFit

WILD = 1e4  # a whitening works on vectors of about length 1

# From each stored key to the attribute that holds it.
_SETTINGS = {
    "scorer": "scorer", "shrinkage": "shrinkage", "metric_copies": "whitening_copies",
    "neighbours": "neighbours", "reject_by": "reject_by", "scale": "scale",
}  # fmt: skip
_GOAL = {"kind": "kind", "rate": "rate"}
_GROUNDS = {"measured": "measured", "speedup": "speedup", "loss": "loss"}
_WHITENING = {"origin": "origin", "axes": "axes", "effects": "effects"}
_CALIBRATION = {
    "threshold": "threshold", "known_accepted": "known_accepted",
    "unknown_rejected": "unknown_rejected", "accuracy": "accuracy", "known_from": "known_from",
    "unknown_from": "unknown_from", "known_trials": "known_trials",
    "unknown_trials": "unknown_trials", "trade_off": "trade_off", "floor": "floor",
    "spread": "spread",
}  # fmt: skip
_CURVE = {"even": "even", "slope": "slope", "sharpness": "sharpness"}
_FIELD = {"images": "images", "worn": "worn", "scores": "scores", "decoys": "decoys"}
_NAMES = {
    "named": "labels", "name_axes": "axes", "trust": "trust", "own": "own", "chosen": "chosen",
}  # fmt: skip
_DESCRIPTIONS = {
    "described": "labels", "description_axes": "axes", "bars": "bars", "negatives": "negatives",
    "shown": "shown", "tolerated": "tolerated",
}  # fmt: skip
_WORN_WHITENING = {f"worn_{key}": attribute for key, attribute in _WHITENING.items()}
_HEAD = {"mean": "mean", "axes": "axes", "inside": "inside", "central": "central", "reach": "reach"}
_WIDE_HEAD = {f"wide_{key}": attribute for key, attribute in _HEAD.items()}
_CLOSE_HEAD = {f"close_{key}": attribute for key, attribute in _HEAD.items()}
_PROBE = {"probe": "direction", "probe_centre": "centre"}
_CASCADE = {"length": "length", "going_on": "going_on"}


@dataclass(frozen=True)
class Preferences:
    encoder: str = AUTOMATIC
    fast: bool = False
    goal: Goal = field(default_factory=Goal)
    scoring: dict[str, Any] = field(default_factory=dict)  # the `Settings` that the user has set
    any_orientation: bool = False
    in_the_field: Field | None = None
    best: bool = False


@dataclass(frozen=True)
class Tuning:
    config: TunedConfig
    examples: int  # the gallery's size when it was chosen
    classes: int  # those with examples
    named: int = 0  # of those, the ones whose names said something
    small_only: bool = False  # from format 4: it keeps to the small encoders until the user tunes


def dump_preferences(preferences: Preferences) -> bytes:
    scoring = preferences.scoring
    facts = {
        "encoder": preferences.encoder,
        "fast": preferences.fast,
        "best": preferences.best,
        "goal": _dump(preferences.goal, _GOAL),
        "scoring": {key: scoring[name] for key, name in _SETTINGS.items() if name in scoring},
        "any_orientation": preferences.any_orientation,
        "field": preferences.in_the_field and _dump(preferences.in_the_field, _FIELD),
    }
    return pack(facts)


def load_preferences(blob: bytes) -> Preferences:
    facts = unpack(blob)[0]
    scoring = {_SETTINGS[key]: value for key, value in facts["scoring"].items()}
    goal = Goal(**_load(facts["goal"], _GOAL))
    there = Field(**_load(facts["field"], _FIELD)) if facts.get("field") else None
    turned = facts.get("any_orientation", False)
    best = facts.get("best", False)
    return Preferences(facts["encoder"], facts["fast"], goal, scoring, turned, there, best)


def dump_tuning(tuning: Tuning) -> bytes:
    config, features = tuning.config, tuning.config.features
    facts = {
        "shape": _dump_shape(features.shape),
        "views": [_dump_view(view) for view in features.gains],
        "gains": list(features.gains.values()),
        "shares": [config.shares[view] for view in features.gains],
        "detail": features.patch_view and _dump_view(features.patch_view),
        "turns": features.turns,
        "flatness": config.flatness,
        "settings": _dump(config.settings, _SETTINGS),
        "grounds": _dump(config, _GROUNDS),
        "examples": tuning.examples,
        "classes": tuning.classes,
        "named": tuning.named,
        "small_only": tuning.small_only,
        "contest": config.contest and [config.contest.work, config.contest.errors],
        "lacked": config.lacked,
    }
    arrays: dict[str, np.ndarray] = {}
    for number, view in enumerate(features.gains):
        if basis := features.bases.get(view):
            arrays |= {f"mean{number}": basis.mean, f"axes{number}": basis.axes}
    return pack(facts, **arrays)


def load_tuning(blob: bytes) -> Tuning:
    facts, arrays = unpack(blob)
    views = [_load_view(view) for view in facts["views"]]
    features = FeatureSpec(
        _load_shape(facts["shape"]),
        dict(zip(views, facts["gains"], strict=True)),
        {
            view: Basis(arrays[f"mean{number}"], arrays[f"axes{number}"])
            for number, view in enumerate(views)
            if view.pooling == "grid"
        },
        facts["detail"] and _load_view(facts["detail"]),
        facts.get("turns", 1),
    )
    settings = Settings(**_load(facts["settings"], _SETTINGS))
    shares = dict(zip(views, facts["shares"], strict=True))
    grounds = _load(facts["grounds"], _GROUNDS)
    if contest := facts.get("contest"):
        grounds["contest"] = Contest(contest[0], _pair(contest[1]))
    grounds |= {"flatness": facts.get("flatness", 0), "lacked": tuple(facts.get("lacked", ()))}
    config = TunedConfig(features, settings, shares, **grounds)
    named, small_only = facts.get("named", 0), facts.get("small_only", True)
    return Tuning(config, facts["examples"], facts["classes"], named, small_only)


def dump_fit(fit: Fit) -> bytes:
    facts = {
        "settings": _dump(fit.settings, _SETTINGS),
        "negatives_lower_scores": fit.settings.negatives_lower_scores,
        "calibration": _dump_calibration(fit.calibration),
        "length": fit.length,
        "sizes": fit.sizes,
        "near_copy": fit.near_copy,
        "curves": [_dump(curve, _CURVE) for curve in fit.curves],
        "anchors": fit.anchors,
        "text_scale": fit.text_scale,
    }
    arrays = _dump(fit.whitening, _WHITENING)
    if worn := fit.worn:
        probe = worn.probe
        facts["worn"] = [
            probe.cut,
            probe.least_cosine,
            probe.grainy_below,
            worn.length,
            *worn.scale,
            worn.floor,
        ]
        arrays |= _dump(probe, _PROBE) | _dump(worn.whitening, _WORN_WHITENING)
    cascade, stages = fit.cascade, list[dict[str, Any]]()
    while cascade:  # the last to run comes first
        number, probe = len(stages), cascade.probe
        stage = {
            "shape": _dump_shape(cascade.stage.shape),
            "views": cascade.stage.views,
            "scale": list(cascade.scale),
            "exits": list(cascade.exits),
            "probe": [probe.cut, probe.least_cosine, probe.grainy_below],
        }
        stages.append(stage | _dump(cascade, _CASCADE))
        own = _dump(cascade.whitening, _WHITENING) | _dump(probe, _PROBE)
        arrays |= {f"stage{number}_{key}": array for key, array in own.items()}
        cascade = cascade.earlier
    return pack(facts | {"stages": stages}, **arrays)


def load_fit(blob: bytes) -> Fit:
    facts, arrays = unpack(blob)
    # Format 2 had no checksums, so damage from that time shows only in the values.
    if not all(np.abs(array).max(initial=0) < WILD for array in arrays.values()):
        raise ValueError("the whitening is damaged")
    settings = Settings(**_load(facts["settings"], _SETTINGS))
    worn = None
    if "worn" in facts:
        cut, least_cosine, grainy_below, length, *scale, floor = facts["worn"]
        probe = WearProbe(arrays["probe"], arrays["probe_centre"], cut, least_cosine, grainy_below)
        worn = WornFit(
            probe, Whitening(**_load(arrays, _WORN_WHITENING)), length, ScoreMap(*scale), floor
        )
    return Fit(
        replace(settings, negatives_lower_scores=facts["negatives_lower_scores"]),
        Whitening(**_load(arrays, _WHITENING)),
        _load_calibration(facts["calibration"]),
        facts["length"],
        facts.get("near_copy", 0),
        worn,
        tuple(ProbabilityCurve(**_load(curve, _CURVE)) for curve in facts.get("curves", ())),
        _pair(facts.get("anchors")),
        tuple(facts["sizes"]),
        _pair(facts.get("text_scale")),
        _load_cascade(facts.get("stages", []), arrays),
    )


def _load_cascade(
    stages: list[dict[str, Any]], arrays: dict[str, np.ndarray], number: int = 0
) -> Cascade | None:
    if number == len(stages):
        return None
    facts, own = stages[number], {k: arrays[f"stage{number}_{k}"] for k in _WHITENING | _PROBE}
    return Cascade(
        stage=FirstStage(_load_shape(facts["shape"]), facts["views"]),
        whitening=Whitening(**_load(own, _WHITENING)),
        scale=ScoreMap(*facts["scale"]),
        probe=WearProbe(own["probe"], own["probe_centre"], *facts["probe"]),
        exits=Exits(*facts["exits"]),
        earlier=_load_cascade(stages, arrays, number + 1),
        **_load(facts, _CASCADE),
    )


def dump_texts(texts: Texts) -> bytes:
    facts = {
        "embedded": list(texts.vectors),
        "phrases": list(texts.phrases.items()),
        "lacked": texts.lacked,
        "level": texts.names and texts.names.level,
        "rivals": texts.descriptions and texts.descriptions.rivals,
    }
    arrays = {"vectors": np.array(list(texts.vectors.values()), np.float16)}
    for part, keys in ((texts.names, _NAMES), (texts.descriptions, _DESCRIPTIONS)):
        arrays |= _dump(part, keys) if part else {}
    return pack(facts, **arrays)


def load_texts(blob: bytes) -> Texts:
    facts, arrays = unpack(blob)
    names = descriptions = None
    if facts["level"] is not None:
        names = NameEvidence(**_load(arrays, _NAMES), level=facts["level"])
    if facts["rivals"] is not None:
        descriptions = Descriptions(**_load(arrays, _DESCRIPTIONS), rivals=facts["rivals"])
    vectors = dict(zip(facts["embedded"], arrays["vectors"], strict=True))
    return Texts(vectors, dict(facts["phrases"]), names, descriptions, facts["lacked"])


def _dump_calibration(calibration: Calibration) -> dict[str, Any]:
    return _dump(calibration, _CALIBRATION) | {
        "known_range": calibration.known_range,
        "unknown_range": calibration.unknown_range,
        "usual_score": calibration.usual_score,
        "unknown_share": calibration.unknown_share,
        "poorer_camera": calibration.poorer_camera,
    }


def _load_calibration(stored: dict[str, Any]) -> Calibration:
    return Calibration(
        **_load(stored, _CALIBRATION),
        known_range=_pair(stored.get("known_range")),
        unknown_range=_pair(stored.get("unknown_range")),
        usual_score=stored.get("usual_score"),
        unknown_share=stored.get("unknown_share", priors.UNKNOWN_SHARE),
        poorer_camera=_pair(stored.get("poorer_camera")),
    )


def _pair(stored: list[float] | None) -> tuple[float, float] | None:
    return None if stored is None else (stored[0], stored[1])


def dump_frames(frames: Examples) -> bytes:
    arrays = {"vectors": frames.vectors, "patches": frames.patches, "lengths": frames.lengths}
    return pack({}, **{key: array for key, array in arrays.items() if array is not None})


def load_frames(blob: bytes) -> Examples:
    arrays = unpack(blob)[1]
    labels = np.zeros(len(arrays["vectors"]), int)
    return Examples(labels, arrays["vectors"], arrays.get("patches"), arrays["lengths"])


def dump_finder(finder: Finder) -> bytes:
    facts = {
        "patches": finder.survey.patches,
        "tiles": finder.survey.tiles,
        "scenes": finder.scenes,
    }
    return pack(
        facts,
        **_dump(finder.wide, _WIDE_HEAD),
        **_dump(finder.close, _CLOSE_HEAD),
        trimmed_edges=finder.trimmer.edges,
    )


def load_finder(blob: bytes) -> Finder:
    facts, arrays = unpack(blob)
    wide, close = (Head(**_load(arrays, keys)) for keys in (_WIDE_HEAD, _CLOSE_HEAD))
    trimmer = Trimmer(close.mean, close.axes, arrays["trimmed_edges"])
    return Finder(Survey(facts["patches"], facts["tiles"]), wide, close, trimmer, facts["scenes"])


def dump_encoder(encoder: CustomEncoder) -> bytes:
    facts = {
        "name": encoder.name,
        "shape": encoder.fixed_shape and _dump_shape(encoder.fixed_shape),
        "views": [_dump_view(view) for view in encoder.views],
        "trained_on_hashes": encoder.trained_on,
    }
    arrays = {"graph": np.frombuffer(encoder.graph, np.uint8)}
    if encoder.training:
        arrays["training"] = np.frombuffer(encoder.training.blob, np.uint8)
    return pack(facts, **arrays)


def load_encoder(blob: bytes) -> CustomEncoder:
    facts, arrays = unpack(blob)
    return CustomEncoder(
        facts["name"],
        arrays["graph"].tobytes(),
        facts["shape"] and _load_shape(facts["shape"]),
        tuple(_load_view(view) for view in facts["views"]),
        tuple(facts["trained_on_hashes"]),
        Training(arrays["training"].tobytes()) if "training" in arrays else None,
    )


def _dump(value: object, keys: dict[str, str]) -> dict[str, Any]:
    return {key: getattr(value, attribute) for key, attribute in keys.items()}


def _load(stored: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    return {attribute: stored[key] for key, attribute in keys.items()}


def _dump_view(view: View) -> list[Any]:
    return [view.encoder, view.layer, view.pooling]


def _load_view(stored: list[Any]) -> View:
    return View(encoder=stored[0], layer=stored[1], pooling=stored[2])


def _dump_shape(shape: Shape) -> list[int]:
    return [shape.height, shape.width]


def _load_shape(stored: list[int]) -> Shape:
    return Shape(height=stored[0], width=stored[1])
