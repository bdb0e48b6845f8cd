"""Find subjects in three looks: a survey of the scene, a close look at each likely place, and a
tight one at each subject, to trim its box.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from seenbefore import priors
from seenbefore.detection.geometry import centres, nesting, sides, suppressed
from seenbefore.detection.head import Head
from seenbefore.detection.trimming import Trimmer
from seenbefore.detection.windows import PatchEncoder, Survey, Window
from seenbefore.images.scenes import SCENE_SIDE
from seenbefore.inputs.detected import Detector, Found
from seenbefore.parallel import one_blas_thread, ordered_map
from seenbefore.results import Detection

SMALLEST_SIDE = 2  # pixels
NO_BOXES = np.zeros((0, 5))


class _Search(NamedTuple):
    """One scene, between two looks."""

    scene: Image.Image
    boxes: np.ndarray  # (boxes, 5) so far, as `look` gives them
    windows: list[Window]  # to look through next


@dataclass(frozen=True)
class Finder:
    survey: Survey
    wide: Head
    close: Head
    trimmer: Trimmer
    scenes: int  # that the gallery had when this was learnt

    def detector(self, least: float | None = None) -> Detector:
        confirmed = partial(self._confirmed, least=priors.FOUND if least is None else least)
        encoder = self._encoder

        def detect(scenes: Iterable[Image.Image]) -> Iterator[list[Found]]:
            searches = (_Search(each, NO_BOXES, self.survey.windows(each)) for each in scenes)
            hinted = _looked(searches, encoder, self._hinted)
            sure = _looked(hinted, encoder, confirmed)
            for scene, boxes, _ in _looked(sure, encoder, self._trimmed):
                yield [Found.of(row, scene.size, Detection(None, float(row[4]))) for row in boxes]

        return Detector(detect, SCENE_SIDE, learnt=True)

    @cached_property
    def _encoder(self) -> PatchEncoder:
        return PatchEncoder()

    def _hinted(self, search: _Search, patches: list[np.ndarray]) -> _Search:
        scene, _, windows = search
        hints = _distinct(
            look(self.wide, *each, scene) for each in zip(patches, windows, strict=True)
        )
        return _Search(scene, hints, list(map(Window.close_to, hints)))

    def _confirmed(self, search: _Search, patches: list[np.ndarray], least: float) -> _Search:
        found = []
        for hint, window, own in zip(search.boxes, search.windows, patches, strict=True):
            seen = look(self.close, own, window, search.scene)
            seen[:, 4] = seen[:, 4] ** (1 - priors.SURVEY_SHARE) * hint[4] ** priors.SURVEY_SHARE
            # Subjects at the window's rim are cut, and get a look of their own.
            offsets = abs(centres(seen) - centres(hint)) / sides(window.edges)
            found.append(seen[(offsets < priors.WINDOW_CORE).all(axis=1) & (seen[:, 4] >= least)])
        return _Search(search.scene, boxes := _distinct(found), list(map(Window.tight_on, boxes)))

    def _trimmed(self, search: _Search, patches: list[np.ndarray]) -> _Search:
        scene, boxes, windows = search
        for row, window, own in zip(boxes, windows, patches, strict=True):
            box = window.to_scene(self.trimmer.box(own)).clip(0, scene.size * 2)
            if (sides(box) >= SMALLEST_SIDE).all():
                row[:4] = box
        return _Search(scene, _distinct([boxes]), [])


def _looked(
    searches: Iterable[_Search],
    encoder: PatchEncoder,
    decide: Callable[[_Search, list[np.ndarray]], _Search],
) -> Iterator[_Search]:
    """Workers encode the windows. The caller's thread decides, as it does for all scores."""

    def encoded(search: _Search) -> tuple[_Search, list[np.ndarray]]:
        return search, list(ordered_map(partial(encoder, search.scene), search.windows))

    for search, patches in ordered_map(encoded, searches):
        with one_blas_thread():
            decided = decide(search, patches)
        yield decided


def _distinct(parts: Iterable[np.ndarray]) -> np.ndarray:
    return suppressed(np.concatenate([NO_BOXES, *parts]), nesting, priors.SAME_SUBJECT)


def look(
    head: Head,
    patches: np.ndarray,
    window: Window,
    scene: Image.Image,
    least: float = priors.WORTH_A_LOOK,
) -> np.ndarray:
    """(boxes, 5): edges in the scene's pixels, and a confidence."""
    seen = head.boxes(patches, least)
    seen[:, :4] = window.to_scene(seen[:, :4]).clip(0, scene.size * 2)
    return seen[(sides(seen) >= SMALLEST_SIDE).all(axis=1)]
