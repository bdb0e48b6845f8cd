"""Keep boxed scenes, from which a gallery learns where subjects are."""

from pathlib import Path
from sqlite3 import Connection

import numpy as np

from seenbefore import priors
from seenbefore.arrays import evenly
from seenbefore.detection.geometry import sides
from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.images.scenes import SCENE_SIDE, Scene
from seenbefore.index.transaction import Edit, apply
from seenbefore.inputs.boxes import Boxes
from seenbefore.inputs.detected import Cut
from seenbefore.inputs.given_boxes import GivenBoxes
from seenbefore.inputs.items import Images, Item
from seenbefore.inputs.kinds import kind_of
from seenbefore.inputs.stream import ItemStream, Subjects, is_bystander
from seenbefore.parallel import ordered_map
from seenbefore.progress import Progress, counted
from seenbefore.results import Problem
from seenbefore.store import scenes, state
from seenbefore.wording import count

FROM_EACH_ADD = 2  # scenes, once there are enough; so that a later camera is among them
MOST_KEPT = 200  # then only `teach` adds more


class SceneSample:
    """An even sample of a stream's scenes, however long that is. Scenes with a box for a person
    or a vehicle are never kept."""

    def __init__(self, with_empty: bool) -> None:
        self._with_empty, self._seen, self._step = with_empty, [0, 0], [1, 1]
        self._kept: list[list[Cut | Scene | Problem]] = [[], []]  # empty scenes, and boxed ones

    def note(self, image: Item, crops: list[Item]) -> None:
        labelled = any(kind_of(crop.label or "") == "person" for crop in crops)
        if labelled or any(map(is_bystander, crops)) or not (crops or self._with_empty):
            return
        boxed = bool(crops)
        if not self._seen[boxed] % self._step[boxed]:
            # Images in memory are reduced as they come, so that many large ones fit.
            cut = image, crops
            self._kept[boxed].append(cut if isinstance(image.content, Path) else _scene(cut))
            if len(self._kept[boxed]) == 2 * priors.MOST_SCENES:
                del self._kept[boxed][1::2]
                self._step[boxed] *= 2
        self._seen[boxed] += 1

    def read(self, most: int, progress: Progress) -> tuple[list[Scene], list[Problem]]:
        empty = evenly(self._kept[False], priors.MOST_EMPTY_SCENES)
        chosen = [*evenly(self._kept[True], most), *empty]
        made = list(counted(ordered_map(_scene, chosen), progress, "Keeping scenes", len(chosen)))
        failed = [each for each in made if isinstance(each, Problem)]
        return [each for each in made if isinstance(each, Scene)], failed


def _scene(cut: Cut | Scene | Problem) -> Scene | Problem:
    if isinstance(cut, Scene | Problem):
        return cut
    image, crops = cut
    try:
        for crop in crops:
            if isinstance(crop.content, ImageError):
                raise crop.content
        pixels, boxes = image.decode(side=SCENE_SIDE), np.reshape([c.box for c in crops], (-1, 4))
        return Scene.of(image.origin(), pixels, boxes[(sides(boxes) > 0).all(axis=1)])
    except ImageError as error:
        return Problem(image.place, str(error))


def keep_with_examples(database: Connection, sample: SceneSample, progress: Progress) -> int:
    """Those that an example was cut from, so that they go when it does. Counts the new ones."""
    kept = len(scenes.ids(database))
    room = max(FROM_EACH_ADD * (kept < MOST_KEPT), priors.MOST_SCENES - kept)
    return sum(
        scenes.put(database, scene, whole=False)
        for scene in sample.read(room, progress)[0]
        if scenes.has_example(database, scene)
    )


def teach(path: Path, images: Images | None, subjects: Subjects, progress: Progress) -> list[str]:
    """With no `images`, from those that a file of boxes names. Makes the gallery if it is missing,
    and returns what to tell the user of the scenes."""
    # An image that a file does not list, or in which a detector saw nothing, may show a subject.
    sample = SceneSample(with_empty=images is None or isinstance(subjects, GivenBoxes))
    if images is None:
        images = subjects.images() if isinstance(subjects, Boxes) else ()
    stream = ItemStream(images, subjects, subjects_only=True, on_scene=sample.note)
    for _ in counted(stream, progress, "Reading boxes", None):
        pass
    lessons, failed = sample.read(priors.MOST_SCENES, progress)
    cause = f" ({': '.join(failed[0])})" if failed else ""
    no_boxes = SeenBeforeError(f"found no scene with a box to learn from{cause}")
    if not lessons:
        raise no_boxes

    def keep(database: Connection) -> Edit[None]:
        if sum(scenes.put(database, scene, whole=True) for scene in lessons):
            state.put_finder(database, None)
        if not scenes.ids(database, boxed=True):  # empty scenes serve only beside boxed ones
            raise no_boxes
        return Edit(None, f"teach the finder {count(len(lessons), 'scene')}", needs_refit=False)

    apply(path, progress, keep, create=True)
    return [f"{image}: {cause}" for image, cause in failed]
