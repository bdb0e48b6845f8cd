"""Tuning on request. The slow part holds no lock, so others read and write meanwhile."""

from dataclasses import dataclass, replace
from pathlib import Path
from sqlite3 import Connection
from typing import Any, get_args

from seenbefore.encoders.embedder import Embedding
from seenbefore.errors import GALLERY, SeenBeforeError
from seenbefore.gallery.embedding import embed_stored
from seenbefore.gallery.toolkit import Toolkit
from seenbefore.gallery.upkeep import Sample, fitted, refresh
from seenbefore.progress import Progress
from seenbefore.scoring.calibration import ENOUGH_STRANGERS, Goal
from seenbefore.scoring.examples import STRANGER
from seenbefore.scoring.meta import META, NO_HEAD
from seenbefore.scoring.model import SCORERS, copies_needed
from seenbefore.scoring.protocol import Rejection, Settings
from seenbefore.store import catalogue, history, state
from seenbefore.store.database import reading, writing
from seenbefore.store.serialisation import AUTOMATIC, Preferences, Tuning


def goal_from(
    keep_known: float | None, reject_unknown: float | None, balanced: bool
) -> Goal | None:
    goals = [Goal()] if balanced else []
    if keep_known is not None:
        goals.append(Goal("keep-known", keep_known))
    if reject_unknown is not None:
        goals.append(Goal("reject-unknown", reject_unknown))
    if len(goals) > 1:
        raise SeenBeforeError(
            "one threshold serves one goal: keep known, reject unknown or balanced"
        )
    for goal in goals:
        if goal.rate is not None and not 0 < goal.rate < 1:
            raise SeenBeforeError(f"{goal.kind} takes a fraction, such as 0.95, not {goal.rate:g}")
    return goals[0] if goals else None


def scoring_from(
    scorer: str | None, reject_by: str | None, neighbours: int | None
) -> dict[str, Any] | None:
    """The settings that the user asks for: None if nothing was said."""
    if reject_by not in (None, *get_args(Rejection)):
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
class Wishes:
    """What needs no new search. None leaves a preference as it is."""

    goal: Goal | None = None
    scoring: dict[str, Any] | None = None

    def applied(self, before: Preferences) -> Preferences:
        scoring = before.scoring if self.scoring is None else self.scoring
        if scoring.keys() == {"reject_by"}:  # said alone, it keeps the scorer
            scoring = before.scoring | scoring
        scoring = {key: value for key, value in scoring.items() if value != AUTOMATIC}
        return replace(before, goal=self.goal or before.goal, scoring=scoring)


def refit(path: Path, wishes: Wishes, progress: Progress) -> None:
    with writing(path, progress) as database:
        _check(database, path, wishes, fitted(database, path).toolkit)
        state.put_preferences(database, wishes.applied(state.preferences(database)))
        refresh(database, progress)


@dataclass(frozen=True)
class Retuning:
    """A new tuning and its embeddings, ready to be swapped in."""

    toolkit: Toolkit
    fast: bool
    wishes: Wishes
    tuning: Tuning
    settings: Settings
    embeddings: dict[int, Embedding]

    @classmethod
    def prepare(
        cls, path: Path, toolkit: Toolkit | None, fast: bool, wishes: Wishes, progress: Progress
    ) -> "Retuning":
        with reading(path) as database:
            present = fitted(database, path).toolkit
            toolkit = toolkit or present
            _check(database, path, wishes, toolkit)
            sample = Sample.read(database, toolkit)
            examples = [entry.id for entry in catalogue.entries(database)]
            scoring = wishes.applied(state.preferences(database)).scoring
        tuning, made = sample.tune(toolkit, fast, progress)
        settings = toolkit.equipped(tuning.recipe.settings_for(len(examples), scoring))
        blend, copies = tuning.recipe.blend, copies_needed(settings)
        if missing := [example for example in examples if copies or example not in made]:
            made |= embed_stored(path, missing, toolkit.embedder(blend), blend, copies, progress)
        return cls(toolkit, fast, wishes, tuning, settings, made)

    def swap_in(self, path: Path, progress: Progress) -> None:
        with writing(path, progress) as database:
            if self.toolkit != Toolkit.of(database):
                catalogue.forget_trained(database)
            chosen = self.wishes.applied(state.preferences(database))
            state.put_preferences(
                database, replace(chosen, encoder=self.toolkit.name, fast=self.fast)
            )
            state.put_custom_encoder(database, self.toolkit.custom)
            state.put_tuning(database, self.tuning)
            history.forget_tunings(database)
            catalogue.replace_embeddings(database, self.embeddings)
            refresh(database, progress)  # embeds whatever was added meanwhile


def _check(database: Connection, path: Path, wishes: Wishes, toolkit: Toolkit) -> None:
    if (wishes.scoring or {}).get("scorer") == META and not toolkit.head:
        raise SeenBeforeError(NO_HEAD)
    goal = wishes.goal
    strangers = catalogue.sizes(database)[STRANGER]
    if goal and goal.kind == "reject-unknown" and strangers < ENOUGH_STRANGERS:
        raise SeenBeforeError(
            f"reject-unknown needs at least {ENOUGH_STRANGERS} images that belong to no class, "
            f"and {GALLERY} has {strangers}; give them with add --unknown",
            path,
        )
