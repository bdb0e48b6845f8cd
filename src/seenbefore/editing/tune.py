"""Tuning on request. The slow part holds no lock, so others read and write meanwhile."""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import Any, get_args

from seenbefore import priors
from seenbefore.editing.field import check_classes, measure, sample
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.errors import GALLERY, SeenBeforeError, Stale
from seenbefore.index.reader import Revision, fitted
from seenbefore.index.recovery import retried
from seenbefore.index.refit import embed_stored
from seenbefore.index.retuning import Retuned, TuningSample, effort_of
from seenbefore.index.transaction import Edit, apply
from seenbefore.inputs.items import Item
from seenbefore.inputs.stream import ItemStream
from seenbefore.options import AUTOMATIC
from seenbefore.progress import Progress
from seenbefore.results import Problem
from seenbefore.scoring.examples import NEGATIVE
from seenbefore.scoring.scorers import SCORERS, copies_needed
from seenbefore.scoring.scorers.base import META, RejectBy
from seenbefore.scoring.scorers.meta import NO_HEAD
from seenbefore.store import catalogue, history, state
from seenbefore.store.database import reading
from seenbefore.store.serialisation import Preferences
from seenbefore.tuning.calibration import Goal
from seenbefore.tuning.field import Field


def goal_from(
    keep_known: float | None, reject_unknown: float | None, balanced: bool, threshold: float | None
) -> Goal | None:
    goals = [Goal()] if balanced else []
    if keep_known is not None:
        goals.append(Goal("keep-known", keep_known))
    if reject_unknown is not None:
        goals.append(Goal("reject-unknown", reject_unknown))
    for goal in goals:
        if goal.rate is not None and not 0 < goal.rate < 1:
            raise SeenBeforeError(f"{goal.kind} takes a fraction, such as 0.95, not {goal.rate:g}")
    if threshold is not None:
        if not math.isfinite(threshold):
            raise SeenBeforeError(f"a threshold is a score, such as 0.6, not {threshold}")
        goals.append(Goal("threshold", float(threshold)))
    if len(goals) > 1:
        raise SeenBeforeError(
            "one threshold serves one goal: keep known, reject unknown, balanced or your own"
        )
    return goals[0] if goals else None


def scoring_from(
    scorer: str | None, reject_by: str | None, neighbours: int | None
) -> dict[str, Any] | None:
    """The settings that the user asks for: None if nothing was said."""
    if reject_by not in (None, *get_args(RejectBy)):
        raise SeenBeforeError(f"reject by distance or confidence, not {reject_by!r}")
    if scorer not in (None, AUTOMATIC, *SCORERS):
        raise SeenBeforeError(
            f"there is no scorer {scorer!r}; use {AUTOMATIC}, {', '.join(SCORERS)}"
        )
    if neighbours is not None and (neighbours < 1 or not (scorer or "").startswith("knn")):
        raise SeenBeforeError("neighbours is a number from 1 up, given with a knn scorer")
    asked = {"scorer": scorer, "reject_by": reject_by, "neighbours": neighbours}
    return {key: value for key, value in asked.items() if value is not None} or None


@dataclass(frozen=True)
class TuneOptions:
    """None leaves a preference as it is."""

    goal: Goal | None = None
    scoring: dict[str, Any] | None = None
    fast: bool = False
    encoders: EncoderSet | None = None
    any_orientation: bool | None = None
    field: bool | None = None  # True: field images will follow; False: forget what they taught
    best: bool = False

    def __post_init__(self) -> None:
        if self.fast and self.best:
            raise SeenBeforeError("tune for speed or for the best quality, not both")
        if self.goal and self.goal.kind == "threshold" and (self.need_search or self.scoring):
            raise SeenBeforeError(
                "a threshold holds only for the views and scorer that it was measured with; "
                "change those first, then measure and set it"
            )

    @property
    def need_search(self) -> bool:
        """A goal, a scorer or field images on their own keep the views."""
        lesser = self.goal or self.scoring or self.field is not None
        greater = self.fast or self.best or self.encoders or self.any_orientation is not None
        return bool(greater or not lesser)

    def applied(self, before: Preferences) -> Preferences:
        scoring = before.scoring if self.scoring is None else self.scoring
        if scoring.keys() == {"reject_by"}:  # said alone, it keeps the scorer
            scoring = before.scoring | scoring
        scoring = {key: value for key, value in scoring.items() if value != AUTOMATIC}
        lapsed = before.goal.kind == "threshold" and (self.field or scoring != before.scoring)
        turned = before.any_orientation if self.any_orientation is None else self.any_orientation
        # Another scorer, or turning, changes scores in ways that leads do not follow.
        outdated = (
            self.field is False or scoring != before.scoring or turned != before.any_orientation
        )
        return replace(
            before,
            goal=self.goal or (Goal() if lapsed else before.goal),
            scoring=scoring,
            any_orientation=turned,
            in_the_field=None if outdated else before.in_the_field,
            fast=self.fast if self.need_search else before.fast,
            best=self.best if self.need_search else before.best,
        )


def run(
    path: Path, options: TuneOptions, field: ItemStream | None, progress: Progress
) -> list[str]:
    """Returns what to tell the user of the `field` images."""

    def change() -> None:
        work = partial(search, path, options, progress)
        found = retried(path, progress, work) if options.need_search else None
        apply(path, progress, lambda database: tune(database, path, options, found))

    if field is None:
        change()
        return []
    revision = retried(path, progress, partial(Revision.open, path))
    rejection = options.applied(revision.preferences).scoring.get("reject_by")
    shown = len(revision.classes) - len(revision.described)  # where there are any, they decide
    check_classes(path, shown or len(revision.described), rejection == "confidence")
    items = sample(field)
    if options.need_search or options.scoring or revision.fit.predates_wear:
        change()  # the images must be scored as later queries will be
    failed = retried(path, progress, partial(_learn, path, options.goal, items, progress))
    return [*(f"{image}: {cause}" for image, cause in failed), *field.notes]


def _learn(path: Path, goal: Goal | None, items: list[Item], progress: Progress) -> list[Problem]:
    revision = Revision.open(path)
    seen, failed = measure(revision, items, progress)

    def keep(database: Connection) -> Edit[None]:
        config, _, encoders, _ = fitted(database, path)
        now = Embedder(encoders, config.features).stamp, state.preferences(database).scoring
        if now != (revision.embedder.stamp, revision.preferences.scoring):
            raise Stale("{gallery} was tuned meanwhile; try again", path)
        return tune(database, path, TuneOptions(goal, field=True), None, seen)

    apply(path, progress, keep)
    return failed


def search(path: Path, options: TuneOptions, progress: Progress) -> Retuned:
    """The slow part, with the embeddings of all examples."""
    with reading(path) as database:
        present = fitted(database, path).encoders
        encoders = options.encoders or present
        _check(database, path, options, encoders)
        sample = TuningSample.read(database, encoders)
        examples = list(catalogue.labels(database))
        wanted = options.applied(state.preferences(database))
    retuned = sample.tune(encoders, effort_of(wanted), progress, wanted.any_orientation)
    config, made = retuned.tuning.config, retuned.embeddings
    copies = copies_needed(config.settings_for(len(examples) or 1, wanted.scoring, encoders.head))
    missing = [example for example in examples if copies or example not in made]
    made |= embed_stored(path, missing, Embedder(encoders, config.features), copies, progress)
    return retuned


def tune(
    database: Connection,
    path: Path,
    options: TuneOptions,
    found: Retuned | None,
    field: Field | None = None,
) -> Edit[None]:
    """Take the options, and what their search has `found` or the `field` has shown."""
    if not found:
        _check(database, path, options, fitted(database, path).encoders)
    preferences = options.applied(state.preferences(database))
    if field:
        preferences = replace(preferences, in_the_field=field)
    state.put_preferences(database, preferences)
    if found:
        use_encoders(database, found.encoders)
    if found or preferences.goal.kind == "threshold":
        history.forget_tunings(database)
    return Edit(None, retuned=found)


def use_encoders(database: Connection, encoders: EncoderSet) -> None:
    if encoders != state.encoders(database):
        catalogue.forget_trained(database)
        state.put_preferences(
            database, replace(state.preferences(database), encoder=encoders.name, in_the_field=None)
        )
        state.put_custom_encoder(database, encoders.custom)


def _check(database: Connection, path: Path, options: TuneOptions, encoders: EncoderSet) -> None:
    if (options.scoring or {}).get("scorer") == META and not encoders.head:
        raise SeenBeforeError(NO_HEAD)
    goal = options.goal
    by_examples = options.scoring or options.any_orientation
    if (by_examples or (goal and goal.kind == "reject-unknown")) and not catalogue.sizes(
        database
    ).keys() - {NEGATIVE}:
        raise SeenBeforeError(
            "a scorer, any orientation and reject-unknown need examples, and {gallery} has only "
            "descriptions",
            path,
        )
    negatives = catalogue.sizes(database)[NEGATIVE]
    if goal and goal.kind == "reject-unknown" and negatives < priors.ENOUGH_NEGATIVES:
        raise SeenBeforeError(
            f"reject-unknown needs at least {priors.ENOUGH_NEGATIVES} images that belong to no "
            f"class, and {GALLERY} has {negatives}; give them with add --unknown",
            path,
        )
