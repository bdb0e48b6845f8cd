"""Tuning on request. The slow part holds no lock, so others read and write meanwhile."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection

from seenbefore.encoders.embedder import Blend, Embedding
from seenbefore.errors import SeenBeforeError
from seenbefore.gallery.toolkit import Toolkit
from seenbefore.gallery.upkeep import Sample, embed, refresh
from seenbefore.progress import Progress, counted
from seenbefore.scoring.calibration import ENOUGH_STRANGERS, Goal
from seenbefore.scoring.examples import STRANGER
from seenbefore.store import catalogue, history, state
from seenbefore.store.database import reading, writing

FILES_AT_ONCE = 256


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


def set_goal(path: Path, goal: Goal, progress: Progress) -> None:
    with writing(path, progress) as database:
        _check(database, path, goal)
        state.put_preferences(database, replace(state.preferences(database), goal=goal))
        refresh(database, progress)


def retune(
    path: Path,
    encoder: str | os.PathLike[str] | None,
    fast: bool,
    goal: Goal | None,
    progress: Progress,
) -> None:
    with reading(path) as database:
        _check(database, path, goal)
        current, sample = Toolkit.of(database), Sample.read(database)
        examples = [entry.id for entry in catalogue.entries(database)]
    toolkit = current if encoder is None else Toolkit.named(encoder)
    tuning = sample.tune(toolkit, fast, progress)
    embeddings = _embed_anew(path, examples, toolkit, tuning.recipe.blend, progress)
    with writing(path, progress) as database:
        before = state.preferences(database)
        chosen = replace(before, encoder=toolkit.name, fast=fast, goal=goal or before.goal)
        state.put_preferences(database, chosen)
        state.put_custom_encoder(database, toolkit.custom)
        state.put_tuning(database, tuning)
        history.forget_tunings(database)
        catalogue.forget_embeddings(database)
        for example in embeddings.keys() & catalogue.unembedded(database):
            catalogue.put_embedding(database, example, embeddings[example])
        refresh(database, progress)  # embeds whatever was added meanwhile


def _embed_anew(
    path: Path, examples: list[int], toolkit: Toolkit, blend: Blend, progress: Progress
) -> dict[int, Embedding]:
    embedder = toolkit.embedder(blend)

    def pairs() -> Iterator[tuple[int, Embedding]]:
        for start in range(0, len(examples), FILES_AT_ONCE):
            with reading(path) as database:
                files = catalogue.images(database, examples[start : start + FILES_AT_ONCE])
            yield from zip(files, embed(embedder, blend, files.values()), strict=True)

    return dict(counted(pairs(), progress, "Embedding", len(examples)))


def _check(database: Connection, path: Path, goal: Goal | None) -> None:
    if not catalogue.classes(database):
        raise SeenBeforeError(f"{path} has no classes yet; add some first")
    strangers = sum(entry.label == STRANGER for entry in catalogue.entries(database))
    if goal and goal.kind == "reject-unknown" and strangers < ENOUGH_STRANGERS:
        raise SeenBeforeError(
            f"reject-unknown needs at least {ENOUGH_STRANGERS} images that belong to no class, "
            f"and {path} has {strangers}; give them with add --unknown"
        )
