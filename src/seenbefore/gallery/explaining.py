"""Explain a gallery's answers and its classes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.pooling import Layout
from seenbefore.errors import SeenBeforeError
from seenbefore.explain.maps import Lens, Look, Maps
from seenbefore.explain.pictures import KNOWN, UNKNOWN, Panel, Sheet, overlay
from seenbefore.explain.results import ClassExplanation, HeatMap, Illustration
from seenbefore.extras import require
from seenbefore.gallery.names import class_id
from seenbefore.gallery.recogniser import Recogniser
from seenbefore.gallery.results import Example, Prediction
from seenbefore.gallery.selection import all_examples
from seenbefore.gallery.shelf import Scope, Stale, reading_at
from seenbefore.images.decode import decode
from seenbefore.images.find import Found
from seenbefore.progress import Progress, counted
from seenbefore.scoring.search import work
from seenbefore.store import catalogue
from seenbefore.store.database import reading
from seenbefore.wording import count

if TYPE_CHECKING:
    from seenbefore.training.saliency import Gradients

METHODS = ("occlusion", "saliency", "grad-cam")
SHOWN_EXAMPLES = 3
MOST_AVERAGED = 40


@dataclass(frozen=True)
class Explanation(Illustration):
    prediction: Prediction
    image: Image.Image = field(repr=False)  # as it was read: upright, and at most 448 pixels
    maps: list[HeatMap]  # the one that explains the answer first
    examples: list[Example]  # the nearest of the nearest class, then one of each rival


class Explainer:
    def __init__(self, recogniser: Recogniser, scope: Scope | None = None) -> None:
        """`scope` stands in for the gallery's examples."""
        self.recogniser, self._scope = recogniser, scope

    def explain(self, query: Found, against: str | None, method: str) -> Explanation:
        support, asked = self._support(method), [] if against is None else [self._id(against)]
        maps, scope = self._maps(decode(query), asked)
        prediction = self.recogniser.prediction(query, scope, maps.embedded, maps.scores, top=2)
        ranked = np.argsort(-maps.scores.similarities[0], kind="stable").tolist()
        best, rivals = ranked[0], [list(scope.classes).index(label) for label in asked]
        names, size = [row.name for row in scope.classes.values()], maps.image.size

        def speaks_for(column: int) -> HeatMap:
            return HeatMap.of(names[column], "support", support(maps, column), size)

        def differs_from(column: int) -> HeatMap:
            return HeatMap.of(names[column], "difference", maps.difference(column), size)

        if rivals:
            heat = [differs_from(rivals[0]), *map(speaks_for, dict.fromkeys([*rivals, best]))]
        elif prediction.label or method != METHODS[0]:
            heat = [speaks_for(best)]
        else:
            heat = [differs_from(best), speaks_for(best)]
        columns = list(dict.fromkeys([*ranked[:2], *rivals]))
        rows = maps.nearest_rows(best, SHOWN_EXAMPLES)
        rows += [maps.nearest_rows(column, 1)[0] for column in columns[1:]]
        examples = [scope.examples[row] for row in rows]
        marks = [(names[column], float(maps.scores.classes[0, column])) for column in columns]
        picture = _sheet(prediction, maps.image, heat, examples, self.pictures(examples), marks)
        return Explanation(picture, prediction, maps.image, heat, examples)

    def side_by_side(self, image: Image.Image, labels: Sequence[str]) -> list[Image.Image]:
        """What speaks for each of the classes."""
        asked = [self._id(label) for label in labels]
        maps, scope = self._maps(image, asked)
        raw = (maps.support(list(scope.classes).index(label)) for label in asked)
        return [overlay(image, HeatMap.of("", "support", each, image.size)) for each in raw]

    def average(
        self, label: str, images: Iterable[Image.Image], method: str, progress: Progress
    ) -> ClassExplanation:
        """Over those of the images whose nearest class is `label`."""
        number, support = self._id(label), self._support(method)
        label, size = self.recogniser.classes[number].name, self.recogniser.blend.shape[::-1]
        every = (self._maps(image, [number])[0] for image in images)
        right = (maps for maps in every if maps.scores.best[0] == number)
        pixels, heats = [], []
        for maps in counted(islice(right, MOST_AVERAGED), progress, "Explaining", None):
            raw = support(maps, int(maps.scores.similarities.argmax()))
            pixels.append(np.asarray(maps.image.resize(size)))
            heats.append(HeatMap.of(label, "support", raw, size).values)
        if not heats:
            raise SeenBeforeError(f"none of the images is nearest to {label!r}")
        image = Image.fromarray(np.mean(pixels, axis=0).astype(np.uint8))
        heat, sheet = HeatMap.of(label, "support", np.mean(heats, axis=0), size), Sheet()
        sheet.title(f"{label}: the average of {count(len(heats), 'image')} named right")
        sheet.row([Panel(image, "average image"), Panel(overlay(image, heat), heat.title)], 2)
        return ClassExplanation(sheet.finished(), image, heat, len(heats))

    def held_out(self, label: str) -> tuple["Explainer", list[Image.Image]]:
        """Half of a class's examples, and an explainer without them: each would match itself."""
        with reading_at(self.recogniser.path, self.recogniser.revision) as database:
            examples = all_examples(database, [self._id(label)])
        hidden = examples[1::2][:MOST_AVERAGED]
        return self.without([label], hidden), self.pictures(hidden or examples)

    def without(self, labels: Sequence[str], hidden: Sequence[Example]) -> "Explainer":
        """To ask about those classes. Each must keep an example."""
        part = self.recogniser.part([*map(self._id, labels)], {each.id for each in hidden})
        return Explainer(self.recogniser, part)

    def visualise(self, label: str | None, channel: int | None, progress: Progress) -> Illustration:
        if label is not None and channel is None:
            part = self.recogniser.part([number := self._id(label)])
            centre = part.model.centre(list(part.classes).index(number))
            return Illustration(self._gradients.toward_class(centre, progress))
        if channel is not None and label is None:
            return Illustration(self._gradients.toward_channel(channel, progress))
        raise SeenBeforeError("name either a class or a channel to visualise")

    def pictures(self, examples: Sequence[Example]) -> list[Image.Image]:
        with reading(self.recogniser.path) as database:
            files = catalogue.images(database, [example.id for example in examples])
        if len(files) < len(examples):
            raise Stale(
                "examples were removed from {gallery} meanwhile; try again", self.recogniser.path
            )
        return [decode(Found(file)) for file in files.values()]

    def _id(self, label: str) -> int:
        return class_id(self.recogniser.classes, label)

    def _maps(self, image: Image.Image, asked: list[int]) -> tuple[Maps, Scope]:
        look = Look(self._lens, image)
        scope = self._scope or self.recogniser.around(look.embedded, 2, asked)
        maps = Maps(
            look, scope.model, lambda rows: self.pictures([scope.examples[r] for r in rows])
        )
        return maps, scope

    def _support(self, method: str) -> Callable[[Maps, int], np.ndarray]:
        if method not in METHODS:
            raise SeenBeforeError(f"there is no method {method!r}; use {', '.join(METHODS)}")
        if method == "occlusion":
            return Maps.support
        draw = self._gradients.saliency if method == "saliency" else self._gradients.grad_cam
        return lambda maps, column: draw(maps.image, maps.model.centre(column))

    @cached_property
    def _lens(self) -> Lens:
        recogniser = self.recogniser
        blend, encoders = recogniser.blend, recogniser.toolkit.encoders
        layout = None
        if view := recogniser.toolkit.patch_view(blend):
            patches = Embedder(encoders, blend.shape, [view])

            def layout(image: Image.Image) -> Layout:
                return Layout(*patches(image)[view])

        cost = work(encoders, blend.gains, blend.shape)
        return Lens(recogniser.embedder, blend, cost, layout)

    @cached_property
    def _gradients(self) -> "Gradients":
        require("train")
        from seenbefore.training.saliency import Gradients

        recogniser = self.recogniser
        return Gradients(recogniser.toolkit.encoders, recogniser.blend, recogniser.fit.metric)


def _sheet(
    prediction: Prediction,
    image: Image.Image,
    heat: list[HeatMap],
    examples: list[Example],
    pictures: list[Image.Image],
    marks: list[tuple[str, float]],
) -> Image.Image:
    sheet, answer = Sheet(), prediction.label or f"unknown; nearest to {prediction.nearest}"
    sheet.title(
        answer + " (provisional)" * prediction.provisional, KNOWN if prediction.label else UNKNOWN
    )
    panels = [Panel(image, Path(prediction.path or "the image").name)]
    panels += [Panel(overlay(image, each), each.title) for each in heat]
    sheet.row(panels, max(2 if image.width > 1.5 * image.height else 3, len(panels)))
    roles = dict(
        zip((label for label, _ in marks), ("nearest", "runner-up", "asked"), strict=False)
    )
    shown = zip(pictures, examples, strict=True)
    sheet.row(
        [Panel(p, e.label or "", f"{roles[e.label or '']}: {e.name or e.id}") for p, e in shown], 5
    )
    sheet.scale(prediction.threshold or 0, marks)
    return sheet.finished()
