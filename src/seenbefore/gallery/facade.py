"""The `Gallery` class."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any, TypeVar

from PIL import Image

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.files import PathLike, side_file, user_path
from seenbefore.gallery import auditing, editing, enrolment, folders, retuning
from seenbefore.gallery.description import describe
from seenbefore.gallery.inbox import Inbox
from seenbefore.gallery.loading import Loader
from seenbefore.gallery.queries import Predictions, Queries
from seenbefore.gallery.recovery import changed, retried
from seenbefore.gallery.results import (
    Addition,
    ClassSummary,
    Example,
    Finding,
    Info,
    Prediction,
    Trained,
)
from seenbefore.gallery.selection import pick, select
from seenbefore.gallery.toolkit import Toolkit
from seenbefore.gallery.vectors import VectorCache
from seenbefore.images.decode import decode, thumbnail
from seenbefore.images.find import Finder, Found, ImageLike, Images
from seenbefore.progress import Progress, silent
from seenbefore.store import catalogue, history
from seenbefore.store.backup import back_up, check_backup
from seenbefore.store.connection import stored_format
from seenbefore.store.database import reading, writing
from seenbefore.store.integrity import verify
from seenbefore.store.schema import FORMAT_VERSION
from seenbefore.store.state import revision

if TYPE_CHECKING:
    from seenbefore.evaluation.result import Evaluation
    from seenbefore.explain.results import ClassExplanation, Illustration
    from seenbefore.gallery.discovering import Discovery
    from seenbefore.gallery.explaining import Explanation

Result = TypeVar("Result")


class Gallery:
    """Examples of some classes, in one file, and the means to recognise more of them.

    It keeps nothing open between calls, and each call sees what other programs have changed.
    `progress(stage, done, total)` is called during long work. `state` is the folder that `serve`
    keeps its tokens and inbox in, if that is not the gallery's own.
    """

    def __init__(
        self, path: PathLike, progress: Progress = silent, *, state: PathLike | None = None
    ) -> None:
        self.path = user_path(path)
        self._state = None if state is None else user_path(state)
        self._progress = progress
        self._loader = Loader(self.path, progress)

    def __reduce__(self) -> tuple[Callable[..., "Gallery"], tuple[PathLike]]:
        return partial(Gallery, state=self._state), (self.path,)  # only where it is travels

    def __repr__(self) -> str:
        return f"Gallery({str(self.path)!r})"

    def add(
        self,
        images: Images = (),
        label: str | None = None,
        *,
        group: str | None = None,
        groups: PathLike | None = None,
        unknown: bool = False,
        encoder: PathLike | None = None,
        boxes: PathLike | None = None,
    ) -> Addition:
        """Add examples, and make the gallery if it is missing.

        Without `label`, each subfolder of a folder is a class. `unknown` marks images of no class.
        `groups` is a CSV file of class and group; a folder's own `groups.csv` is read unasked.
        With a file of `boxes` (CSV, COCO or MegaDetector), each box is an example.
        Images that cannot be read are listed in the result; if none can, it raises.
        """
        return enrolment.add(
            self.path, images, label, group, groups, unknown, encoder, boxes, self._progress
        )

    def classify(
        self,
        images: Images,
        *,
        top: int = 1,
        sort_into: PathLike | None = None,
        boxes: PathLike | None = None,
        cache: bool | VectorCache = False,
        lazy: bool = False,
    ) -> Predictions:
        """Name each image or call it unknown; one that cannot be read gets an `error`.

        `top` counts the nearest class and its runners-up. `sort_into` is a folder to copy the
        files into, with a subfolder for each answer. With a file of `boxes`, each box gets an
        answer. `cache` keeps the files' embeddings for the next call.

        Answers are worked out as they are asked for. With `sort_into`, all the work is done before
        this returns, unless it is `lazy`.
        """
        _check_top(top)
        recogniser = self._loader.recogniser()
        sorter = None
        if sort_into is not None:
            names = [row.name for row in recogniser.classes.values()]
            sorter = folders.Sorter(user_path(sort_into), names)
        queries = Queries(images, user_path(boxes) if boxes else None, sorter)
        answers = self._loader.answers(recogniser, recogniser.embed(queries, _cache(cache)), top)
        if sorter:
            answers = map(sorter, answers) if lazy else iter(list(map(sorter, answers)))
        return Predictions(answers, queries, sorter)

    def classify_one(self, image: ImageLike, *, top: int = 1) -> Prediction:
        """As `classify`, for one image; raises ImageError if it cannot be read."""
        _check_top(top)
        with _one(image) as query:
            recogniser = self._loader.recogniser()
            ((_, seen),) = recogniser.embed([query])
            if isinstance(seen, ImageError):
                raise seen
        return next(self._loader.answers(recogniser, [(query, seen)], top))

    def explain(
        self, image: ImageLike, *, against: str | None = None, method: str = "occlusion"
    ) -> "Explanation":
        """The answer, heat maps, and a picture of them with the nearest examples and the scores.

        `against` asks why the image is not of that class. The methods `saliency` and `grad-cam`
        need the extra `train`.
        """
        with _one(image) as query:
            return self._retried(lambda: self._loader.explainer().explain(query, against, method))

    def explain_class(
        self, label: str, images: Images | None = None, *, method: str = "occlusion"
    ) -> "ClassExplanation":
        """The average image and map, over up to 40 images, or examples, that are named right."""
        found = None if images is None else list(Finder().find(images))

        def average() -> "ClassExplanation":
            explainer = self._loader.explainer()
            if found is None:
                explainer, examples = explainer.held_out(label)
                return explainer.average(label, examples, method, self._progress)
            return explainer.average(label, map(_read, found), method, self._progress)

        return self._retried(average)

    def visualise(self, label: str | None = None, *, channel: int | None = None) -> "Illustration":
        """An image optimised toward a class's centre, or one channel; needs the extra `train`."""
        return self._retried(
            lambda: self._loader.explainer().visualise(label, channel, self._progress)
        )

    def discover(
        self, images: Images, *, grow: bool = False, cache: bool | VectorCache = False
    ) -> "Discovery":
        """Propose new classes in a pile of known and new images.

        `grow` adds the sure ones as provisional classes, and adds to earlier provisional ones.
        """
        from seenbefore.gallery import discovering

        pile = list(islice(Finder().find(images), discovering.MOST_IMAGES + 1))
        found = self._retried(
            lambda: discovering.discover(
                self._loader.recogniser(), pile, _cache(cache), self._progress
            )
        )
        if not grow:
            return found
        return self._change(lambda database: discovering.grow(database, found, self._progress))

    def audit(self) -> list[Finding]:
        """Examples and classes that look wrong, each with the command that mends it."""
        self._verify()
        self._loader.recogniser()  # loading it tries the fit
        return self._retried(lambda: list(auditing.audit(self.path)))

    def evaluate(
        self, test_folder: PathLike | None = None, *, compare: PathLike | Sequence[PathLike] = ()
    ) -> "Evaluation":
        """Measure the gallery on a folder with a subfolder for each class, or cross-validate it.

        Test classes that it lacks count as unknown. `compare` names scorers (`cosine`,
        `cosine:confidence`, or `scorers` for all) or other galleries to set beside it.
        """
        from seenbefore.gallery.evaluating import evaluate  # SciPy takes a second to load

        rivals = [compare] if isinstance(compare, str | os.PathLike) else compare
        folder = None if test_folder is None else user_path(test_folder)
        return self._retried(lambda: evaluate(self.path, folder, rivals, self._progress))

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
        return [ClassSummary(*row, sizes[number], first[number]) for number, row in rows]

    def thumbnail(self, example: int) -> bytes:
        """A small JPEG of the example with that id."""
        with reading(self.path) as database:
            if not (files := catalogue.images(database, [example])):
                raise SeenBeforeError(f"there is no example {example}")
        return thumbnail(decode(Found(files[example])))

    def examples(
        self,
        label: str | None = None,
        *,
        example: int | str | None = None,
        unknown: bool = False,
        provisional: bool = False,
    ) -> list[Example]:
        """All examples, or those that `remove` would take with the same arguments."""
        with reading(self.path) as database:
            return select(database, label, example, unknown, provisional)

    def remove(
        self,
        label: str | None = None,
        *,
        example: int | str | None = None,
        unknown: bool = False,
        provisional: bool = False,
        confirmed: Sequence[Example] | None = None,
    ) -> int:
        """Erase a class, one example (by id or file name), the images of no class, or all
        provisional classes, for good.

        Returns the number of images erased. Earlier changes can no longer be undone.
        `confirmed` is what `examples` listed to the user; if that has changed, nothing is erased.
        """
        if label is None and example is None and not unknown and not provisional:
            raise SeenBeforeError("say what to remove: a class, an example or the unknown images")

        def remove(database: Connection) -> int:
            chosen = select(database, label, example, unknown, provisional)
            if confirmed is not None and chosen != list(confirmed):
                raise SeenBeforeError("nothing was removed: the gallery has changed; try again")
            if chosen:
                inbox = Inbox(self.side_file(".inbox"))
                editing.remove(database, [each.id for each in chosen], inbox, self._progress)
            return len(chosen)

        return self._change(remove)

    def rename(self, old: str, new: str) -> None:
        """This confirms a provisional class, even if the name stays."""
        self._change(lambda database: editing.rename(database, old, new, self._progress))

    def merge(self, labels: str | Sequence[str], into: str) -> None:
        """Join classes into one of them, another class, or a new one."""
        sources = [labels] if isinstance(labels, str) else list(labels)
        self._change(lambda database: editing.merge(database, sources, into, self._progress))

    def move(self, examples: int | str | Sequence[int | str], to: str) -> None:
        """Put examples, by id or file name, into another class or a new one."""
        wanted = [examples] if isinstance(examples, int | str) else list(examples)

        def move(database: Connection) -> None:
            listed = select(database, None, None, False)
            editing.move(database, {pick(listed, each).id for each in wanted}, to, self._progress)

        self._change(move)

    def last_change(self) -> int | None:
        """The number of the change that `undo` would take back; later ones have higher numbers."""
        with reading(self.path) as database:
            return history.last_number(database)

    def undo(self, change: int | None = None) -> str:
        """Take back the last add, growth, rename, merge or move, and say what it was.

        With the number of a `change`, it takes back that one or none.
        """

        def undo(database: Connection) -> str:
            if change not in (None, history.last_number(database)):
                raise SeenBeforeError("nothing was taken back: the gallery has changed since")
            return editing.undo(database, self._progress)

        return self._change(undo)

    def tune(
        self,
        *,
        keep_known: float | None = None,
        reject_unknown: float | None = None,
        balanced: bool = False,
        scorer: str | None = None,
        reject_by: str | None = None,
        neighbours: int | None = None,
        fast: bool = False,
        encoder: PathLike | None = None,
    ) -> Info:
        """Choose views, scorer and input shape anew; `fast` gives up a little quality for speed.

        A goal (`keep_known`, `reject_unknown` or `balanced`) or a `scorer` on its own keeps the
        views as they are. Goal, scorer and encoder hold until they are changed.
        """
        wishes = retuning.Wishes(
            retuning.goal_from(keep_known, reject_unknown, balanced),
            retuning.scoring_from(scorer, reject_by, neighbours),
        )
        if fast or encoder is not None or wishes == retuning.Wishes():
            toolkit = None if encoder is None else Toolkit.named(encoder)
            ready = self._retried(
                lambda: retuning.Retuning.prepare(self.path, toolkit, fast, wishes, self._progress)
            )
            self._retried(lambda: ready.swap_in(self.path, self._progress))
        else:
            self._retried(lambda: retuning.refit(self.path, wishes, self._progress))
        return self.info()

    def train(self, output: PathLike | None = None, **options: Any) -> Trained:
        """Learn an encoder from the examples, and switch to it if it beats the present one.

        The options are those of the `train` command; see `seenbefore.training.options.Options`.
        """
        from seenbefore.gallery.training import train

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
        return folders.export(self.path, user_path(folder), self._progress)

    def prepare(self) -> None:
        """Make the file if it is missing, and load all that a first answer needs."""
        if not self.path.exists():
            with writing(self.path, self._progress, create=True):
                pass
        if self.classes():
            self.classify_one(Image.new("RGB", (1, 1)))

    def state(self) -> str:
        """Changes whenever the gallery does, and differs between galleries that are not copies."""
        with reading(self.path) as database:
            return revision(database)[1]

    def side_file(self, suffix: str) -> Path:
        """Where `serve` keeps the gallery's `.tokens` or `.inbox`."""
        return side_file(self._state / self.path.name if self._state else self.path, suffix)

    def _retried(self, work: Callable[[], Result]) -> Result:
        return retried(self.path, self._progress, work)

    def _change(self, edit: Callable[[Connection], Result]) -> Result:
        return changed(self.path, self._progress, edit)

    def _verify(self) -> None:
        self._retried(lambda: verify(self.path, self._progress))


def _check_top(top: int) -> None:
    if top < 1:
        raise SeenBeforeError(f"top must be 1 or more, not {top}")


def _cache(wanted: bool | VectorCache) -> VectorCache | None:
    return VectorCache.shared() if wanted is True else wanted or None


@contextmanager
def _one(image: ImageLike) -> Iterator[Found]:
    """Errors in reading it name it."""
    if isinstance(image, str | os.PathLike) and os.path.isdir(image):
        raise ImageError(f"{image} is a folder; name one image")
    (found,) = Finder().find([image])
    try:
        yield found
    except ImageError as error:
        raise type(error)(f"{found.path or 'the image'}: {error}") from None


def _read(found: Found) -> Image.Image:
    with _one(found) as query:
        return decode(query)
