"""Fit a head, or a trimmer, to windows whose boxes are known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.arrays import principal_axes, sigmoid
from seenbefore.detection.geometry import areas, centres, sides
from seenbefore.detection.head import (
    Head,
    affine,
    cell_centres,
    coverage,
    with_neighbours,
    with_runs,
)
from seenbefore.detection.trimming import Trimmer, profiles

AXES_FROM = 3000  # patches on subjects, and as many from anywhere
EASY_BACKGROUND, HARD_BACKGROUND = 12_000, 3000  # patches; more would only take longer
NEWTON_STEPS, FOLDS = 7, 3
VOTER = 0.1  # the least centrality of a patch whose distances to the edges are learnt


class Boxed(NamedTuple):
    patches: np.ndarray  # (rows, columns, channels)
    boxes: np.ndarray  # (boxes, 4), in patches


def fit_head(windows: Sequence[Boxed], penalty: float) -> Head:
    random = np.random.default_rng(0)
    inside, central, weights, distances = map(
        np.concatenate, zip(*map(_targets, windows), strict=True)
    )
    on_subject = inside > 0
    mean, axes = _reduction(windows, inside, random)
    maps = [with_neighbours(each.patches, mean, axes) for each in windows]
    inputs = _flat(maps)

    def classifier(targets: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        own, rest = on_subject[chosen], max(1, (chosen & ~on_subject).sum())
        shares = np.where(own, weights[chosen] / weights.sum(), priors.BACKGROUND_WEIGHT / rest)
        return _logistic(inputs[chosen], targets[chosen], shares, penalty)

    chosen = on_subject | (random.random(len(inputs)) < EASY_BACKGROUND / len(inputs))
    mask = classifier(inside, chosen)
    if not chosen.all():
        doubts = np.where(on_subject, -np.inf, affine(inputs, mask))
        chosen[np.argsort(-doubts)[:HARD_BACKGROUND]] = True
        mask = classifier(inside, chosen)
    voters = central > VOTER * central.max()
    reach = _ridge(
        _flat([with_runs(each, mask) for each in maps])[voters],
        np.log1p(distances[voters].clip(-0.5)),
        (central * weights)[voters],
        priors.EDGE_PENALTY,
    )
    return Head(mean, axes, mask, classifier(central, chosen), reach)


def fit_trimmer(windows: Sequence[Boxed], scenes: np.ndarray, like: Head) -> Trimmer:
    """Each window has one box, and is of the scene with that number. Patches are reduced as in
    that head. The less exact the trimmer is on held-out scenes, the narrower it makes its boxes."""
    inputs = np.stack([profiles(each.patches, like.mean, like.axes) for each in windows], axis=1)
    pairs = np.concatenate([each.boxes for each in windows]).reshape(-1, 2, 2).transpose(2, 0, 1)

    def fitted(rows: np.ndarray) -> np.ndarray:
        weights, penalty = np.ones(rows.sum()), priors.TRIM_PENALTY
        return np.stack([_ridge(inputs[n, rows], pairs[n, rows], weights, penalty) for n in (0, 1)])

    folds = np.unique(scenes, return_inverse=True)[1] % FOLDS
    errors = [
        np.diff(affine(inputs[n, folds == fold], edges)) / np.diff(pairs[n, folds == fold]) - 1
        for fold in np.unique(folds)
        if folds.any()
        for n, edges in enumerate(fitted(folds != fold))
    ]
    error = np.abs(np.concatenate(errors)).mean() if errors else priors.EXACT_SIZE
    inset = min(priors.MOST_INSET, priors.INSET * max(0, error - priors.EXACT_SIZE))
    narrowing = np.eye(2) + inset / 2 * np.array([[-1, 1], [1, -1]])
    return Trimmer(like.mean, like.axes, (fitted(folds >= 0) @ narrowing).astype(np.float32))


def _flat(maps: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([each.reshape(-1, each.shape[-1]) for each in maps])


def _targets(window: Boxed) -> tuple[np.ndarray, ...]:
    """For each patch: its cover, its centrality, its weight, and the distances to its edges."""
    (rows, columns, _), boxes = window.patches.shape, window.boxes
    middles = cell_centres(rows, columns)
    if not len(boxes):
        return *np.zeros((3, len(middles))), np.zeros((len(middles), 4))
    cover = coverage(rows, columns, boxes)
    offsets = (middles[:, None] - centres(boxes)) / sides(boxes).clip(1.5)
    central = cover * np.exp(-4 * (offsets**2).sum(axis=-1))
    own = boxes[central.argmax(axis=1)]
    weights = cover.any(axis=1) / areas(own).clip(1) ** 0.5  # or large subjects would drown small
    distances = np.hstack([middles - own[:, :2], own[:, 2:] - middles])
    return cover.max(axis=1), central.max(axis=1), weights, distances


def _reduction(
    windows: Sequence[Boxed], inside: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The main directions among subjects and background alike, half whitened."""
    on_subjects = random.choice(len(inside), AXES_FROM, p=inside / inside.sum())
    rows = np.concatenate([on_subjects, random.choice(len(inside), AXES_FROM)])
    sample = _flat([each.patches for each in windows])[rows].astype(np.float32)
    mean = sample.mean(axis=0)
    axes = principal_axes(sample - mean, priors.FINDER_CHANNELS)[1]
    spreads = ((sample - mean) @ axes).std(axis=0)
    return mean, (axes / np.sqrt(spreads * spreads.mean())).astype(np.float32)


def _logistic(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float
) -> np.ndarray:
    """By Newton's method, since scikit-learn's takes no targets between 0 and 1."""
    rows = np.hstack([inputs, np.ones((len(inputs), 1), np.float32)])
    shares, fitted = (weights / weights.sum()).astype(np.float32), np.zeros(rows.shape[1], "f4")
    for _ in range(NEWTON_STEPS):
        chances = sigmoid(rows @ fitted)
        scaled = rows * np.sqrt(shares * chances * (1 - chances))[:, None]
        slope = (shares * (chances - targets)).astype(np.float32) @ rows
        curvature = scaled.T @ scaled + penalty * np.eye(len(fitted))
        fitted -= np.linalg.solve(curvature, slope + penalty * fitted)
    return fitted


def _ridge(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float
) -> np.ndarray:
    shares = (weights / weights.sum()).astype(np.float32)
    middle, usual = shares @ inputs, shares @ targets
    rows = (inputs - middle) * shares[:, None]
    scatter = rows.T @ (inputs - middle) + penalty * np.eye(len(middle))
    slopes = np.linalg.solve(scatter, rows.T @ (targets - usual))
    return np.vstack([slopes, usual - middle @ slopes]).astype(np.float32)
