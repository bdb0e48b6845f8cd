"""Learn a finder from boxed scenes. The work has a fixed limit, however many there are."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from seenbefore import priors
from seenbefore.arrays import evenly
from seenbefore.detection.finder import Finder, look
from seenbefore.detection.fitting import Boxed, fit_head, fit_trimmer
from seenbefore.detection.geometry import areas, around, centres, iou, sides
from seenbefore.detection.head import Head
from seenbefore.detection.windows import PatchEncoder, Survey, Window
from seenbefore.images.scenes import Scene
from seenbefore.parallel import ordered_map
from seenbefore.progress import Progress, counted

FAINT = 0.02  # the least confidence of a false hint; on its own scenes the survey has few
APART = 0.05  # the most that one overlaps a subject


class _Lesson(NamedTuple):
    image: Image.Image
    boxes: np.ndarray  # in pixels
    window: Window


def learn(scenes: Sequence[Scene], total: int, progress: Progress) -> Finder:
    """At least one scene has a box. The `scenes` are drawn from that `total`."""
    encoder, random = PatchEncoder(), np.random.default_rng(0)
    shares = np.concatenate([areas(scene.boxes) for scene in scenes])
    survey = Survey.for_subjects(shares)
    images = list(ordered_map(Scene.decode, scenes))
    wholes = [
        _Lesson(image, scene.boxes * (image.size * 2), survey.windows(image)[0])
        for scene, image in zip(scenes, images, strict=True)
    ]

    def boxed(lesson: _Lesson) -> Boxed:
        patches = encoder(lesson.image, lesson.window).astype(np.float16)
        return Boxed(patches, lesson.window.to_grid(lesson.boxes))

    def studied(lessons: list[_Lesson], stage: str) -> list[Boxed]:
        done = ordered_map(boxed, lessons, encoder.lanes + 1)
        return list(counted(done, progress, stage, len(lessons)))

    lessons = _survey_lessons(wholes, survey, random)
    windows = studied(lessons, "Learning where subjects are")
    wide = fit_head(windows, priors.SURVEY_PENALTY / min(len(shares), priors.MANY_SUBJECTS))
    false = _false_hints(wide, lessons, windows)
    del windows
    lessons = [
        whole._replace(window=Window.close_to(hint, random.random() < 0.5))
        for whole, _, hint in _hints(wholes, priors.CLOSE_WINDOWS, priors.SURVEY_ERROR, random)
    ]
    close = fit_head(
        studied([*lessons, *false], "Learning to tell them apart"), priors.CLOSE_PENALTY
    )
    lessons = [
        _Lesson(whole.image, box[None], Window.tight_on(hint, random.random() < 0.5))
        for whole, box, hint in _hints(wholes, priors.TIGHT_WINDOWS, priors.CLOSE_ERROR, random)
    ]
    places = {id(image): number for number, image in enumerate(images)}
    numbers = np.array([places[id(lesson.image)] for lesson in lessons])
    trimmer = fit_trimmer(studied(lessons, "Learning their edges"), numbers, close)
    return Finder(survey, wide, close, trimmer, total)


def _survey_lessons(
    wholes: list[_Lesson], survey: Survey, random: np.random.Generator
) -> list[_Lesson]:
    """The scenes as they are; and as far as there is room, nearer, further off and mirrored."""
    room = min(priors.SURVEYED_PATCHES // survey.patches, priors.SURVEY_WINDOWS)
    shown = [whole for whole in wholes if len(whole.boxes)]
    lessons = evenly(wholes, room // survey.tiles**2)
    for number in range(min(room - len(lessons), priors.ZOOMED_COPIES * len(shown))):
        whole = shown[number % len(shown)]
        size = np.array(whole.image.size)
        span = size * np.exp(random.uniform(*np.log(priors.SURVEY_ZOOM))) / survey.tiles
        corner = centres(random.choice(whole.boxes)) - random.uniform(0.15, 0.85, 2) * span
        corner = corner.clip(np.minimum(0, size - span), np.maximum(0, size - span))
        window = Window(np.r_[corner, corner + span], whole.window.grid, random.random() < 0.5)
        lessons.append(whole._replace(window=window))
    return lessons


def _hints(
    wholes: list[_Lesson], most: int, error: tuple[float, ...], random: np.random.Generator
) -> Iterator[tuple[_Lesson, np.ndarray, np.ndarray]]:
    """Subjects' scenes and boxes, each with a box that is as far off as an earlier look's are."""
    (shift, scale, skew), copies = error, range(priors.WINDOWS_OF_A_SUBJECT)
    subjects = [(whole, box) for whole in wholes for box in whole.boxes for _ in copies]
    for whole, box in evenly(subjects, most):
        moved = random.normal(0, shift, 2).clip(-3 * shift, 3 * shift) * sides(box)
        size = np.exp(random.normal(0, scale) + random.normal(0, skew, 2)) * sides(box)
        yield whole, box, around(centres(box) + moved, size)


def _false_hints(head: Head, lessons: list[_Lesson], windows: list[Boxed]) -> list[_Lesson]:
    """Windows around what the survey most nearly takes for a subject."""
    hints = [
        (hint[4], lesson._replace(window=Window.close_to(hint)))
        for lesson, boxed in zip(lessons, windows, strict=True)
        if not lesson.window.mirrored
        for hint in look(head, boxed.patches, lesson.window, lesson.image, FAINT)[:4]
        if not (iou(hint, lesson.boxes) > APART).any()
    ]
    hints.sort(key=lambda hint: -hint[0])
    return [lesson for _, lesson in hints[: priors.FALSE_HINTS]]
