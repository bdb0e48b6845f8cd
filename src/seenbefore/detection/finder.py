"""Find subjects in three looks: a survey of the scene, a close look at each likely place, and a
tight one at each subject, to trim its box.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from seenbefore import priors
from seenbefore.detection.geometry import around, centres, nesting, sides, suppressed
from seenbefore.detection.head import Head
from seenbefore.detection.trimming import Trimmer
from seenbefore.detection.windows import PatchEncoder, Survey, Window
from seenbefore.images.scenes import SCENE_SIDE
from seenbefore.inputs.detected import Detector, Found
from seenbefore.parallel import one_blas_thread
from seenbefore.results import Detection

SMALLEST_SIDE = 2  # pixels


@dataclass(frozen=True)
class Finder:
    survey: Survey
    wide: Head
    close: Head
    trimmer: Trimmer
    scenes: int  # that the gallery had when this was learnt

    def detector(self, least: float | None = None) -> Detector:
        wanted = priors.FOUND if least is None else least
        encoder = self._encoder

        def detect(scene: Image.Image) -> list[Found]:
            with one_blas_thread():
                rows = self._find(encoder, scene, wanted)
            return [Found.of(row, scene.size, Detection(None, float(row[4]))) for row in rows]

        return Detector(detect, SCENE_SIDE, encoder.lanes + 1, learnt=True)

    @cached_property
    def _encoder(self) -> PatchEncoder:
        return PatchEncoder()

    def _find(self, encoder: PatchEncoder, scene: Image.Image, least: float) -> np.ndarray:
        windows, found = self.survey.windows(scene), np.zeros((0, 5))
        hints = [look(self.wide, encoder(scene, each), each, scene) for each in windows]
        for hint in suppressed(np.concatenate(hints), nesting, priors.SAME_SUBJECT):
            window = Window.close_to(hint)
            seen = look(self.close, encoder(scene, window), window, scene)
            # Subjects at the window's rim are cut, and get a look of their own.
            offsets = abs(centres(seen) - centres(hint)) / sides(window.edges)
            seen = seen[(offsets < priors.WINDOW_CORE).all(axis=1)]
            seen[:, 4] = seen[:, 4] ** (1 - priors.SURVEY_SHARE) * hint[4] ** priors.SURVEY_SHARE
            found = np.concatenate([found, seen[seen[:, 4] >= least]])
        found = suppressed(found, nesting, priors.SAME_SUBJECT)
        for row in found:
            window = Window.tight_on(row)
            box = window.to_scene(self.trimmer.box(encoder(scene, window)))
            box = around(centres(box), priors.INSET * sides(box)).clip(0, scene.size * 2)
            if (sides(box) >= SMALLEST_SIDE).all():
                row[:4] = box
        return suppressed(found, nesting, priors.SAME_SUBJECT)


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
