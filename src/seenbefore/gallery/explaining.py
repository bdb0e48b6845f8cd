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
from seenbefore.explain.maps import Lens, Maps
from seenbefore.explain.pictures import KNOWN, UNKNOWN, Panel, Sheet, overlay
from seenbefore.explain.results import ClassExplanation, HeatMap, Illustration
from seenbefore.extras import require
from seenbefore.gallery.names import class_id
from seenbefore.gallery.recogniser import Recogniser
from seenbefore.gallery.results import Prediction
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


class Explainer:
    def __init__(self, path: Path, recogniser: Recogniser) -> None:
        self._path, self.recogniser = path, recogniser

    def explain(self, query: Found, against: str | None, method: str) -> Explanation:
        recogniser, support = self.recogniser, self._support(method)
        rival = None if against is None else self.column(against)
        maps = Maps(self._lens, decode(query))
        prediction = recogniser.prediction(query.path, maps.embedded, maps.scores, top=2)
        ranked = np.argsort(-maps.scores.similarities[0], kind="stable").tolist()
        best, size = ranked[0], maps.image.size

        def speaks_for(column: int) -> HeatMap:
            return HeatMap.of(self._name(column), "support", support(maps, column), size)

        def differs_from(column: int) -> HeatMap:
            return HeatMap.of(self._name(column), "difference", maps.difference(column), size)

        if rival is not None:
            heat = [differs_from(rival), *map(speaks_for, dict.fromkeys([rival, best]))]
        elif prediction.label or method != METHODS[0]:
            heat = [speaks_for(best)]
        else:
            heat = [differs_from(best), speaks_for(best)]
        columns = list(dict.fromkeys([*ranked[:2], best if rival is None else rival]))
        return Explanation(
            self._sheet(maps, prediction, heat, columns), prediction, maps.image, heat
        )

    def side_by_side(self, image: Image.Image, labels: Sequence[str]) -> list[Image.Image]:
        """What speaks for each of the classes."""
        maps = Maps(self._lens, image)
        heat = (HeatMap.of(n, "support", maps.support(self.column(n)), image.size) for n in labels)
        return [overlay(image, each) for each in heat]

    def average(
        self,
        label: str,
        images: Iterable[Image.Image],
        method: str,
        progress: Progress,
        most: int = MOST_AVERAGED,
    ) -> ClassExplanation:
        """Over those of the images whose nearest class is `label`."""
        column, support = self.column(label), self._support(method)
        label, size = self._name(column), self.recogniser.blend.shape[::-1]
        every = (Maps(self._lens, image) for image in images)
        right = (maps for maps in every if maps.scores.similarities.argmax() == column)
        pixels, heats = [], []
        for maps in counted(islice(right, most), progress, "Explaining", None):
            pixels.append(np.asarray(maps.image.resize(size)))
            heats.append(HeatMap.of(label, "support", support(maps, column), size).values)
        if not heats:
            raise SeenBeforeError(f"none of the images is nearest to {label!r}")
        image = Image.fromarray(np.mean(pixels, axis=0).astype(np.uint8))
        heat, sheet = HeatMap.of(label, "support", np.mean(heats, axis=0), size), Sheet()
        sheet.title(f"{label}: the average of {count(len(heats), 'image')} named right")
        sheet.row([Panel(image, "average image"), Panel(overlay(image, heat), heat.title)], 2)
        return ClassExplanation(sheet.finished(), image, heat, len(heats))

    def held_out(self, label: str) -> tuple["Explainer", list[Image.Image]]:
        """Half of a class's examples, and an explainer without them: each would match itself."""
        name = self._name(self.column(label))
        rows = [row for row, each in enumerate(self.recogniser.examples) if each.label == name]
        hidden = rows[1::2][:MOST_AVERAGED]
        return self.without(hidden), self.pictures(hidden or rows)

    def without(self, rows: Sequence[int]) -> "Explainer":
        return Explainer(self._path, self.recogniser.without(rows))

    def visualise(self, label: str | None, channel: int | None, progress: Progress) -> Illustration:
        if label is not None and channel is None:
            centre = self.recogniser.model.centre(self.column(label))
            return Illustration(self._gradients.toward_class(centre, progress))
        if channel is not None and label is None:
            return Illustration(self._gradients.toward_channel(channel, progress))
        raise SeenBeforeError("name either a class or a channel to visualise")

    def column(self, label: str) -> int:
        number = class_id(self.recogniser.classes, label)
        return int(np.searchsorted(self.recogniser.model.labels, number))

    def _name(self, column: int) -> str:
        return self.recogniser.classes[self.recogniser.model.labels[column]].name

    def _support(self, method: str) -> Callable[[Maps, int], np.ndarray]:
        if method not in METHODS:
            raise SeenBeforeError(f"there is no method {method!r}; use {', '.join(METHODS)}")
        if method == "occlusion":
            return Maps.support
        draw = self._gradients.saliency if method == "saliency" else self._gradients.grad_cam
        return lambda maps, column: draw(maps.image, self.recogniser.model.centre(column))

    def _sheet(
        self, maps: Maps, prediction: Prediction, heat: list[HeatMap], columns: list[int]
    ) -> Image.Image:
        """`columns` are the classes to show, the nearest first."""
        sheet = Sheet()
        answer = prediction.label or f"unknown; nearest to {prediction.nearest}"
        sheet.title(
            answer + " (provisional)" * prediction.provisional,
            KNOWN if prediction.label else UNKNOWN,
        )
        query = Panel(maps.image, Path(prediction.path or "the image").name)
        panels = [query, *(Panel(overlay(maps.image, each), each.title) for each in heat)]
        sheet.row(panels, max(3 if maps.image.height > maps.image.width / 1.5 else 2, len(panels)))
        rows = maps.nearest_rows(columns[0], SHOWN_EXAMPLES)
        notes = ["nearest example", *["example"] * (len(rows) - 1)]
        for column, note in zip(columns[1:], ("runner-up", "asked about"), strict=False):
            rows += maps.nearest_rows(column, 1)
            notes.append(note)
        examples = [self.recogniser.examples[row] for row in rows]
        shown = zip(self.pictures(rows), examples, notes, strict=True)
        sheet.row([Panel(image, e.label or "", f"{note}  {e.name}") for image, e, note in shown], 5)
        marks = [(self._name(c), float(maps.scores.classes[0, c])) for c in columns]
        sheet.scale(self.recogniser.threshold, marks)
        return sheet.finished()

    def pictures(self, rows: Sequence[int]) -> list[Image.Image]:
        wanted = [self.recogniser.examples[row].id for row in rows]
        with reading(self._path) as database:
            files = catalogue.images(database, wanted)
        if len(files) < len(wanted):
            raise SeenBeforeError(f"examples were removed from {self._path} meanwhile; try again")
        return [decode(Found(file)) for file in files.values()]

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
        return Lens(recogniser.embedder, blend, recogniser.model, cost, layout, self.pictures)

    @cached_property
    def _gradients(self) -> "Gradients":
        require("train")
        from seenbefore.training.saliency import Gradients

        recogniser = self.recogniser
        return Gradients(recogniser.toolkit.encoders, recogniser.blend, recogniser.model.metric)
