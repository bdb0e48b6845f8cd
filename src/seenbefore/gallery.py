"""The `Gallery` class: with its results, all that the command line, the service and Ray use."""

import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from PIL import Image

from seenbefore.editing import add, edits, teach, tune
from seenbefore.editing.inbox import Inbox
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.errors import SeenBeforeError
from seenbefore.files import PathLike, protect, side_file, user_path
from seenbefore.images.decode import REDUCED_SIDE, THUMBNAIL_SIDE, Box, decode, thumbnail
from seenbefore.index.description import describe
from seenbefore.index.finders import FinderLoader
from seenbefore.index.loader import Loader
from seenbefore.index.recovery import retried
from seenbefore.index.selection import Handles, select, stored_as
from seenbefore.index.subjects import subjects_of
from seenbefore.index.transaction import Edit, apply
from seenbefore.index.workers import shared_out, worker_count
from seenbefore.inputs.descriptions import Given
from seenbefore.inputs.folders import Output
from seenbefore.inputs.given_labels import GivenLabels, Labels, sorted_out
from seenbefore.inputs.items import ImageLike, Images, Item
from seenbefore.inputs.labels import Labeller
from seenbefore.inputs.stream import ItemStream, Subjects, one_item
from seenbefore.options import FRAME_RATE, SceneOptions
from seenbefore.outputs.drawing import Drawer
from seenbefore.outputs.embeddings import Embeddings
from seenbefore.outputs.events import by_clip, by_event
from seenbefore.outputs.export import export
from seenbefore.outputs.notebook import pictured
from seenbefore.outputs.predictions import Predictions
from seenbefore.outputs.sorting import Sorter
from seenbefore.parallel import hold_blas_to_cores
from seenbefore.progress import Progress, counted, silent, watched_by
from seenbefore.results import (
    Addition,
    Change,
    ClassSummary,
    Example,
    Finding,
    Info,
    Prediction,
    Trained,
)
from seenbefore.store import catalogue, history
from seenbefore.store.backup import back_up, check_backup
from seenbefore.store.connection import is_made, stored_format
from seenbefore.store.database import reading, writing
from seenbefore.store.integrity import verify
from seenbefore.store.scenes import ids as scene_ids
from seenbefore.store.schema import FORMAT_VERSION
from seenbefore.store.state import revision
from seenbefore.store.temporary import IN_MEMORY, TemporaryGallery

if TYPE_CHECKING:  # these load SciPy, which takes longer than an answer does
    from seenbefore.discovery.result import Discovery as Discovery
    from seenbefore.evaluation.result import Evaluation as Evaluation
    from seenbefore.explain.explainer import Explainer
    from seenbefore.explain.results import ClassExplanation, Explanation, Illustration

__all__ = ["Gallery", "Item", "ItemStream"]
Result = TypeVar("Result")


class Gallery:
    """Examples of some classes, in one file, and the means to recognise more of them.

    With no `path`, or ":memory:", it is temporary: it goes with this object, unless you `backup`
    or pickle it. It keeps nothing open between calls, and each call sees what other programs have
    changed. `progress(stage, done, total)` is called during long work. `state` is the folder that
    `serve` keeps its tokens and inbox in, if that is not the gallery's own.

    Methods that take `**scenes` treat each subject in a scene as an image. `find=True` has the
    gallery find them. `boxes` is a file of boxes, or each image's boxes, as a list or by path.
    `detector` is a YOLO export in ONNX, or a function from a PIL image to its boxes.
    `min_confidence` leaves out less sure boxes.
    """

    def __init__(
        self,
        path: PathLike | TemporaryGallery = IN_MEMORY,
        progress: Progress = silent,
        *,
        state: PathLike | None = None,
    ) -> None:
        self._place = place = TemporaryGallery() if path == IN_MEMORY else path
        self.path = place.path if isinstance(place, TemporaryGallery) else user_path(place)
        self._state = None if state is None else user_path(state)
        self._progress = progress
        hold_blas_to_cores()
        self._loader = Loader(self.path, progress, owner=place)
        self._finders = FinderLoader(self.path, progress)
        self._explaining: Explainer | None = None

    def __reduce__(self) -> tuple[Callable[..., "Gallery"], tuple[object]]:
        """Of a gallery in a file, only where it is travels."""
        place = self._place if isinstance(self._place, TemporaryGallery) else self.path
        return partial(Gallery, state=self._state), (place,)

    def __repr__(self) -> str:
        temporary = isinstance(self._place, TemporaryGallery)
        return f"Gallery({IN_MEMORY if temporary else str(self.path)!r})"

    def add(
        self,
        images: Images | Mapping[Any, Images] = (),
        label: Labels | None = None,
        *,
        labels: Labels | None = None,
        level: int | None = None,
        group: str | None = None,
        groups: PathLike | None = None,
        unknown: bool = False,
        encoder: PathLike | None = None,
        describe: str | None = None,
        descriptions: Given | None = None,
        move: bool = False,
        **scenes: Unpack[SceneOptions],
    ) -> Addition:
        """Add examples, and make the gallery if it is missing.

        `label` is the class of all the images. `labels`, which may stand in its place, has one for
        each image or folder, or is a mapping or a CSV file from file to class. Or `images` maps
        each class to its own. Without any of these, the subfolders of a folder are the classes,
        or those at that `level`. `unknown` marks images of no class.
        `groups` is a CSV file of class and group; a folder's own `groups.csv` is read unasked.
        Some of the scenes that come with boxes are kept, to learn where subjects are.
        Images that cannot be read are listed in the result; if none can, it raises.
        So are those that another class has, unless you ask to `move` them to the `label`.

        `describe` says in words what the `label`, or an `unknown`, looks like; a class that has a
        description needs no example. `descriptions` gives several: a CSV file of class and
        description, a mapping, or a list of names that describe themselves.
        """
        images, label, labels = sorted_out(images, label, labels)
        with watched_by(self._progress):
            return add.add(
                self.path, images, label, self._labeller(labels, level), group, groups, unknown,
                encoder, self._subjects(scenes), describe, descriptions, move, self._progress,
            )  # fmt: skip

    def classify(
        self,
        images: Images,
        *,
        top: int = 1,
        sort_into: PathLike | None = None,
        crops: bool = False,
        draw_into: PathLike | None = None,
        fps: float = FRAME_RATE,
        each_frame: bool = False,
        events: float | None = None,
        cache: bool | EmbeddingCache = False,
        lazy: bool = False,
        **scenes: Unpack[SceneOptions],
    ) -> Predictions:
        """Name each image or call it unknown; one that cannot be read gets an `error`.

        `top` counts the nearest class and its runners-up. `sort_into` is a folder to copy the
        files into, or their `crops`, with a subfolder for each answer. `draw_into` is one for
        copies that show boxes and names. `cache` keeps the files' embeddings for the next call.

        A clip is looked at `fps` times a second, and gets one answer for each class in it, or
        answers for `each_frame`. With `events`, so do stills taken within that many seconds.

        Answers are worked out as they are asked for. With a folder to write to, all the work is
        done before this returns, unless it is `lazy`.
        """
        _check_top(top)
        if not (0 < fps < math.inf and (events is None or events >= 0)):
            raise SeenBeforeError("fps must be above 0, and events a number of seconds")
        if crops and sort_into is None:
            raise SeenBeforeError("crops are for sort_into; name that folder too")
        subjects, predictor = self._subjects(scenes), self._loader.predictor()
        names = [row.name for row in predictor.revision.classes.values()]
        sorter = None if sort_into is None else Sorter(user_path(sort_into), names, crops)
        drawer = None if draw_into is None else Drawer(user_path(draw_into))
        outputs: list[Output] = [each for each in (sorter, drawer) if each]
        queries = ItemStream(images, subjects, with_empty=True, frame_rate=fps, outputs=outputs)
        self._retried(partial(predictor.load, every_stage=not queries.one_file))
        here = partial(self._loader.answers, predictor, cache=_cache(cache), top=top)
        shared = not cache and worker_count()
        answers = shared_out(here, predictor, queries, top) if shared else here(queries)
        answers = answers if each_frame else by_clip(answers)
        answers = answers if events is None else by_event(answers, events)
        answers = drawer(answers) if drawer else answers
        answers = map(sorter, answers) if sorter else answers
        answers = iter(list(answers)) if outputs and not lazy else answers
        return Predictions(answers, queries, sorter, names)

    def queries(
        self, images: Images, outputs: Sequence[Output] = (), **scenes: Unpack[SceneOptions]
    ) -> ItemStream:
        """An item for each image or subject, which any method takes in the place of an image."""
        return ItemStream(images, self._subjects(scenes), outputs=outputs)

    def classify_one(self, image: ImageLike, *, top: int = 1) -> Prediction:
        """As `classify`, for one image; raises ImageError if it cannot be read."""
        _check_top(top)
        query, predictor = self._one(image), self._loader.predictor()
        self._retried(partial(predictor.load, every_stage=False))
        (embedded,) = predictor.embedded([query])
        embedded.check()
        return pictured(self._loader.answer(predictor, embedded, top)[1])

    def probabilities(self, prediction: Prediction) -> dict[str | None, float]:
        """The chance of its nearest class, of each runner-up, and under None of an unknown."""
        return self._loader.predictor().probabilities(prediction)

    def embed(
        self,
        images: Images,
        *,
        cache: bool | EmbeddingCache = False,
        **scenes: Unpack[SceneOptions],
    ) -> Embeddings:
        """The vectors that it compares, each of length 1. They change when the gallery does."""
        stream, revision = self.queries(images, **scenes), self._loader.predictor().revision
        embedded = revision.embedder.run(stream, _cache(cache))
        found = Embeddings.of(counted(embedded, self._progress, "Embedding", None), revision)
        return replace(found, notes=stream.notes)

    def explain(
        self,
        image: ImageLike,
        *,
        against: str | None = None,
        method: str = "occlusion",
        box: Box | None = None,
        **scenes: Unpack[SceneOptions],
    ) -> "Explanation":
        """The answer, heat maps, and a picture of them with the nearest examples and the scores.

        `against` asks why the image is not of that class. The methods `saliency` and `grad-cam`
        need the extra `train`. To explain a part of the image, give a prediction's `box`; or, if
        it has just one subject, say where that is as for `classify`.
        """
        query = self._one(image, box, **scenes)
        return self._retried(lambda: self._explainer().explain(query, against, method))

    def explain_class(
        self,
        label: str,
        images: Images | None = None,
        *,
        method: str = "occlusion",
        **scenes: Unpack[SceneOptions],
    ) -> "ClassExplanation":
        """The average image and map, over up to 40 images, or examples, that are named right."""
        if (subjects := self._subjects(scenes)) and images is None:
            raise SeenBeforeError("boxes are for images of your own; give those too")
        given = None if images is None else list(ItemStream(images, subjects))

        def average() -> "ClassExplanation":
            whole = self._explainer()
            explainer, items = whole.held_out(label) if given is None else (whole, given)
            return explainer.average(label, items, method, self._progress)

        return self._retried(average)

    def visualise(self, label: str | None = None, *, channel: int | None = None) -> "Illustration":
        """An image optimised toward a class's centre, or one channel; needs the extra `train`."""
        return self._retried(lambda: self._explainer().visualise(label, channel, self._progress))

    def discover(
        self,
        images: Images,
        *,
        names: Given | None = None,
        grow: bool = False,
        cache: bool | EmbeddingCache = False,
        **scenes: Unpack[SceneOptions],
    ) -> "Discovery":
        """Propose new classes in a pile of known and new images, or among their subjects. If the
        gallery is missing or empty, that groups the whole pile.

        Each proposal gets the likeliest of the `names`, which are given as `descriptions` are.
        `grow` adds the sure ones as provisional classes, and adds to earlier provisional ones.
        """
        from seenbefore.discovery.run import run

        stream = ItemStream(images, self._subjects(scenes), subjects_only=True)
        with watched_by(self._progress):
            return run(self.path, self._loader, stream, names, grow, _cache(cache), self._progress)

    def audit(self) -> list[Finding]:
        """Examples and classes that look wrong, each with the command that mends it."""
        from seenbefore.discovery.audit import audit

        self._verify()
        return self._retried(lambda: list(audit(self._loader.predictor().revision)))

    def evaluate(
        self,
        test_folder: PathLike | None = None,
        *,
        labels: PathLike | Mapping[Any, Any] | None = None,
        level: int | None = None,
        compare: PathLike | Sequence[PathLike] = (),
        **scenes: Unpack[SceneOptions],
    ) -> "Evaluation":
        """Measure the gallery on a folder with a subfolder for each class, or cross-validate it.

        Test classes that it lacks count as unknown. `compare` names scorers (`cosine`,
        `cosine:confidence`, or `scorers` for all) or other galleries to set beside it. A subject in
        a scene is of the class that its box's label names, or else its folder. `labels` and
        `level` are as for `add`.
        """
        from seenbefore.evaluation.evaluate import evaluate

        rivals = [compare] if isinstance(compare, str | os.PathLike) else compare
        folder = None if test_folder is None else user_path(test_folder)
        subjects = self._subjects(scenes, self._class_names() if scenes else ())
        named = self._labeller(labels, level)
        return self._retried(
            lambda: evaluate(
                self._loader.predictor(), folder, subjects, named, rivals, self._progress
            )
        )

    def info(self) -> Info:
        def read() -> Info:
            with reading(self.path) as database:
                return describe(database)

        return self._retried(read)

    def classes(self) -> list[ClassSummary]:
        """In the order of their names."""
        with reading(self.path) as database:
            sizes, first = catalogue.sizes(database), catalogue.first_examples(database)
            rows = sorted(catalogue.classes(database).items(), key=lambda item: item[1].name)
        return [
            ClassSummary(name, group, provisional, sizes[number], first.get(number), description)
            for number, (name, group, provisional, description) in rows
        ]

    def scenes(self) -> int:
        """How many boxed ones it keeps. Unlike `info`, this works on a damaged gallery."""
        with reading(self.path) as database:
            return len(scene_ids(database))

    def thumbnail(self, example: int, large: bool = False) -> bytes:
        """A small JPEG of the example with that id; a `large` one shows all that is kept."""
        with reading(self.path) as database:
            if not (files := catalogue.images(database, [example])):
                raise SeenBeforeError(f"there is no example {example}")
        return thumbnail(decode(files[example]), REDUCED_SIDE if large else THUMBNAIL_SIDE)

    def examples(
        self,
        label: str | None = None,
        *,
        example: Handles | None = None,
        unknown: bool = False,
        provisional: bool = False,
    ) -> list[Example]:
        """All examples, or those that `remove` would take with the same arguments."""
        with reading(self.path) as database:
            return select(database, label, example, unknown, provisional)

    def stored_as(self, images: Images) -> list[Example | None]:
        """For each image, the example that it is already, if any."""
        return stored_as(self.path, ItemStream(images))

    def remove(
        self,
        label: str | None = None,
        *,
        example: Handles | None = None,
        unknown: bool = False,
        provisional: bool = False,
        description: str | None = None,
        finder: bool = False,
        confirmed: Sequence[Example] | None = None,
    ) -> int:
        """Erase a class, examples (by id or file name), the images of no class, or all provisional
        classes, for good.

        A class's description goes with it, and the descriptions of no class with those images.
        `description` erases just that text, and any class that has nothing else.
        A scene that an example was cut from goes with it; `finder` erases all scenes, and no more.
        Returns the number of images erased. Earlier changes can no longer be undone.
        `confirmed` is what `examples` listed to the user; if that has changed, nothing is erased.
        """
        if finder:
            if label or example is not None or unknown or provisional or description:
                raise SeenBeforeError("remove the finder in one call, and the rest in another")
            return self._edit(edits.remove_scenes)
        if description is not None:
            return self._edit(lambda database: edits.remove_description(database, description))
        if label is None and example is None and not unknown and not provisional:
            raise SeenBeforeError("say what to remove: a class, an example or the unknown images")

        def remove(database: Connection) -> Edit[int]:
            chosen = select(database, label, example, unknown, provisional)
            whole = example is None and not provisional
            described = whole and edits.forget_descriptions(database, label, unknown)
            return edits.remove(database, chosen, confirmed, self.inbox(), described)

        return self._edit(remove)

    def rename(self, old: str, new: str) -> None:
        """This confirms a provisional class, even if the name stays."""
        self._edit(lambda database: edits.rename(database, old, new))

    def merge(self, labels: str | Sequence[str], into: str) -> None:
        """Join classes into one of them, another class, or a new one."""
        sources = [labels] if isinstance(labels, str) else list(labels)
        self._edit(lambda database: edits.merge(database, sources, into))

    def move(self, examples: Handles, to: str) -> None:
        """Put examples, by id or file name, into another class or a new one."""
        wanted = examples if isinstance(examples, int | str) else list(examples)
        self._edit(lambda database: edits.move(database, wanted, to))

    def changes(self) -> list[Change]:
        """Those that `undo` can still take back, the latest first."""

        def read() -> list[Change]:
            with reading(self.path) as database:
                return history.changes(database)

        return self._retried(read)

    def last_change(self) -> int | None:
        """The number of the change that `undo` would take back; later ones have higher numbers."""
        with reading(self.path) as database:
            return history.last_number(database)

    def undo(self, change: int | None = None) -> str:
        """Take back the last add, growth, rename, merge or move, and say what it was.

        With the number of a `change`, it takes back that one or none.
        """
        return self._edit(lambda database: edits.undo(database, change))

    def tune(
        self,
        *,
        keep_known: float | None = None,
        reject_unknown: float | None = None,
        balanced: bool = False,
        threshold: float | None = None,
        field: Images | None = None,
        finder: Images | None = None,
        forget_field: bool = False,
        scorer: str | None = None,
        reject_by: str | None = None,
        neighbours: int | None = None,
        fast: bool = False,
        best: bool = False,
        encoder: PathLike | None = None,
        any_orientation: bool | None = None,
        **scenes: Unpack[SceneOptions],
    ) -> Info:
        """Choose views, scorer and input shape anew. `fast` keeps to the small encoders and gives
        up a little quality for speed; `best` asks for the highest quality, whatever it costs.

        `field` is unlabelled images from the place of use, or scenes from there. They set the
        threshold and correct the forecast, and are not kept. Those that cannot be read are named
        in the result's `advice`. With `any_orientation`, a turned image is of the same class.

        `finder` is a file of boxes from which to learn where subjects are; or scenes, with their
        `boxes` or a `detector`. It makes the gallery if that is missing, and goes alone.

        A goal (`keep_known`, `reject_unknown`, `balanced` or your own `threshold`), a `scorer` or
        `field` on its own keeps the views as they are. All of these hold until they are changed.
        """
        if field is not None and forget_field:
            raise SeenBeforeError("give field images or forget them, not both")
        with watched_by(self._progress):
            encoders = None if encoder is None else EncoderSet.named(encoder)
        options = tune.TuneOptions(
            tune.goal_from(keep_known, reject_unknown, balanced, threshold),
            tune.scoring_from(scorer, reject_by, neighbours),
            fast,
            encoders,
            any_orientation,
            True if field is not None else False if forget_field else None,
            best,
        )
        if finder is not None:
            if options != tune.TuneOptions() or scenes.get("find"):
                raise SeenBeforeError("teach the finder in one call, and tune the rest in another")
            notes = self._teach(finder, scenes)
        elif (subjects := self._subjects(scenes)) and field is None:
            raise SeenBeforeError("boxes go with field images, or with scenes for the finder")
        else:
            stream = None if field is None else ItemStream(field, subjects, subjects_only=True)
            notes = tune.run(self.path, options, stream, self._progress)
        return replace(info := self.info(), advice=[*notes, *info.advice])

    def train(self, output: PathLike | None = None, **options: Any) -> Trained:
        """Learn an encoder from the examples, and switch to it if it beats the present one.

        The options are those of the `train` command; see `seenbefore.train_options.Options`.
        """
        from seenbefore.training.train import train

        return train(self.path, output, progress=self._progress, **options)

    def backup(self, destination: PathLike) -> None:
        """Check the gallery and copy it to a new file; safe while others use or change it."""
        version = stored_format(self.path)
        check_backup(target := user_path(destination))
        if version == FORMAT_VERSION:
            self._verify()  # an earlier format is copied as it is, for an earlier seenbefore
        back_up(self.path, target, self._progress)

    def export(self, folder: PathLike) -> int:
        """Write the reduced copies to a new folder that `add` takes; returns their number."""
        return export(self.path, user_path(folder), self._progress)

    def prepare(self) -> None:
        """Make the file if it is missing, and load all that a first answer needs."""
        if not self.path.exists():
            with writing(self.path, self._progress, create=True):
                pass
        if self.classes():
            self._retried(self._loader.predictor().load)
            self.classify_one(Image.new("RGB", (1, 1)))

    def state(self) -> str:
        """Changes whenever the gallery does, and differs between galleries that are not copies."""
        with reading(self.path) as database:
            return revision(database)[1]

    def inbox(self) -> Inbox:
        """The images that wait on the review page."""
        return Inbox(self.side_file(".inbox"))

    def side_file(self, suffix: str) -> Path:
        """Where `serve` keeps the gallery's `.tokens` or `.inbox`."""
        return side_file(self._state / self.path.name if self._state else self.path, suffix)

    def _subjects(self, scenes: SceneOptions, classes: Collection[str] = ()) -> Subjects | None:
        protect(self.path)  # so that it is never read as boxes or a detector
        with watched_by(self._progress):
            return subjects_of(scenes, partial(self._retried, self._finders.finder), classes)

    def _labeller(self, labels: Labels | None, level: int | None) -> Labeller:
        protect(self.path)  # so that it is never read as a table
        return Labeller(None if labels is None else GivenLabels(labels), level, self._class_names)

    def _class_names(self) -> list[str]:
        return [each.name for each in self.classes()] if is_made(self.path) else []

    def _teach(self, finder: Images, scenes: SceneOptions) -> list[str]:
        alone = scenes.get("boxes") is None and scenes.get("detector") is None
        if alone and isinstance(finder, str | os.PathLike):
            scenes = scenes | {"boxes": finder}
        if (subjects := self._subjects(scenes)) is None:
            raise SeenBeforeError("scenes for the finder need their boxes, or a detector")
        notes = teach.teach(self.path, None if alone else finder, subjects, self._progress)
        self._retried(self._finders.finder)
        return notes

    def _one(
        self, image: ImageLike, box: Box | None = None, **scenes: Unpack[SceneOptions]
    ) -> Item:
        return one_item(image, self._subjects(scenes) if box is None else None, box)

    def _retried(self, work: Callable[[], Result]) -> Result:
        return retried(self.path, self._progress, work)

    def _edit(self, edit: Callable[[Connection], Edit[Result]]) -> Result:
        return apply(self.path, self._progress, edit).result

    def _explainer(self) -> "Explainer":
        """Kept for the revision, since it may hold networks in torch."""
        from seenbefore.explain.explainer import Explainer

        predictor, explainer = self._loader.predictor(), self._explaining
        if explainer is None or explainer.predictor is not predictor:
            explainer = self._explaining = Explainer(predictor)
        return explainer

    def _verify(self) -> None:
        self._retried(lambda: verify(self.path, self._progress))


def _check_top(top: int) -> None:
    if top < 1:
        raise SeenBeforeError(f"top must be 1 or more, not {top}")


def _cache(wanted: bool | EmbeddingCache) -> EmbeddingCache | None:
    return EmbeddingCache.shared() if wanted is True else wanted or None
