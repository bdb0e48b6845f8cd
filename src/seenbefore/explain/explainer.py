"""Explain a gallery's answers and its classes."""

import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from seenbefore.errors import ImageError, SeenBeforeError, Stale
from seenbefore.explain.maps import Maps
from seenbefore.explain.notes import note_on_texts
from seenbefore.explain.results import ClassExplanation, Explanation, HeatMap, Illustration
from seenbefore.extras import require
from seenbefore.images.lettering import KNOWN, UNKNOWN
from seenbefore.images.sheet import Panel, Sheet
from seenbefore.index.predictor import Predictor
from seenbefore.index.selection import class_id
from seenbefore.index.subset import Candidates
from seenbefore.inputs.items import Item
from seenbefore.progress import Progress, counted
from seenbefore.results import Example, Prediction, Problem
from seenbefore.scoring.examples import Examples
from seenbefore.wording import box_text, count

if TYPE_CHECKING:
    from seenbefore.training.saliency import Gradients

METHODS = ("occlusion", "saliency", "grad-cam")
SHOWN_EXAMPLES = 3
MOST_AVERAGED = 40
NOTE_WIDTH = 120  # characters


class Explainer:
    def __init__(self, predictor: Predictor, candidates: Candidates | None = None) -> None:
        """`candidates` stand in for the gallery's examples."""
        self.predictor, self._revision, self._candidates = predictor, predictor.revision, candidates
        self._networks: dict[bool, Gradients] = {}  # for clean queries, and worn
        self._first = Explainer(predictor.first) if predictor.first and not candidates else None

    def explain(self, query: Item, against: str | None, method: str) -> Explanation:
        """By the stage that gives the answer."""
        if self._first and next(self.predictor.embedded([query])).early:
            return self._first.explain(query, against, method)
        support, asked = self._support(method), [] if against is None else [self._id(against)]
        maps, candidates = self._maps(query, asked)
        prediction = self.predictor.prediction(query, candidates, maps.embedded, maps.scores, top=2)
        ranked = np.argsort(-maps.scores.similarities[0], kind="stable").tolist()
        best, rivals = ranked[0], [list(candidates.subset.classes).index(label) for label in asked]
        names, size = [row.name for row in candidates.subset.classes.values()], maps.image.size

        def speaks_for(column: int) -> HeatMap:
            return HeatMap.of(names[column], "support", support(maps, column), size)

        def differs_from(column: int) -> list[HeatMap]:
            if not maps.nearest_rows(column, 1):  # a description has no parts to compare
                return []
            return [HeatMap.of(names[column], "difference", maps.difference(column), size)]

        if rivals:
            heat = [*differs_from(rivals[0]), *map(speaks_for, dict.fromkeys([*rivals, best]))]
        elif prediction.label or method != METHODS[0]:
            heat = [speaks_for(best)]
        else:
            heat = [*differs_from(best), speaks_for(best)]
        columns = list(dict.fromkeys([*ranked[:2], *rivals]))
        rows = maps.nearest_rows(best, SHOWN_EXAMPLES)
        rows += [row for column in columns[1:] for row in maps.nearest_rows(column, 1)]
        examples = [candidates.subset.example(row) for row in rows]
        pictures = [item.decode() for item in self.items(examples)]
        marks = [(names[column], float(maps.scores.classes[0, column])) for column in columns]
        note = note_on_texts(self._revision, maps.model, maps.embedded, maps.scores)
        picture = _sheet(prediction, maps.image, heat, examples, pictures, marks, note)
        return Explanation(picture, prediction, maps.image, heat, examples, note)

    def side_by_side(self, query: Item, labels: Sequence[str]) -> list[Image.Image]:
        """What speaks for each of the classes."""
        asked = [self._id(label) for label in labels]
        maps, candidates = self._maps(query, asked)
        raw = (maps.support(list(candidates.subset.classes).index(label)) for label in asked)
        return [HeatMap.of("", "support", each, maps.image.size).over(maps.image) for each in raw]

    def average(
        self, label: str, images: Iterable[Item], method: str, progress: Progress
    ) -> ClassExplanation:
        """Over those of the images whose nearest class is `label`."""
        number, support = self._id(label), self._support(method)
        label, size = (
            self._revision.classes[number].name,
            self._revision.config.features.shape[::-1],
        )
        failed: list[Problem] = []

        def every() -> Iterator[Maps]:
            for item in images:
                try:
                    yield self._maps(item, [number])[0]
                except ImageError as error:
                    failed.append(Problem(item.place, str(error)))

        right = (maps for maps in every() if maps.scores.best[0] == number)
        pixels, heats = [], []
        for maps in counted(islice(right, MOST_AVERAGED), progress, "Explaining", None):
            raw = support(maps, int(maps.scores.similarities.argmax()))
            pixels.append(np.asarray(maps.image.resize(size)))
            heats.append(HeatMap.of(label, "support", raw, size).values)
        if not heats:
            cause = f"; {failed[0].cause}" if failed else ""
            raise SeenBeforeError(f"none of the images is nearest to {label!r}{cause}")
        image = Image.fromarray(np.mean(pixels, axis=0).astype(np.uint8))
        heat, sheet = HeatMap.of(label, "support", np.mean(heats, axis=0), size), Sheet()
        sheet.title(f"{label}: the average of {count(len(heats), 'image')} named right")
        sheet.row([Panel(image, "average image"), Panel(heat.over(image), heat.title)], 2)
        return ClassExplanation(sheet.finished(), image, heat, len(heats), failed)

    def held_out(self, label: str) -> tuple["Explainer", list[Item]]:
        """Half of a class's examples, and an explainer without them: each would match itself."""
        own = self._revision.read([self._with_examples(self._id(label))], patches=False)
        examples = [own.example(row) for row in range(len(own.entries))]
        hidden = examples[1::2][:MOST_AVERAGED]
        return self.without([label], hidden), self.items(hidden or examples)

    def without(self, labels: Sequence[str], hidden: Sequence[Example]) -> "Explainer":
        """To ask about those classes. Each must keep an example."""
        return Explainer(self.predictor, self._among_rivals(labels, {each.id for each in hidden}))

    def visualise(self, label: str | None, channel: int | None, progress: Progress) -> Illustration:
        if label is not None and channel is None:
            self._with_examples(self._id(label))
            subset, model = self._among_rivals([label])
            centre = model.centre(list(subset.classes).index(self._id(label)))
            return Illustration(self._gradients().toward_class(centre, progress))
        if channel is not None and label is None:
            return Illustration(self._gradients().toward_channel(channel, progress))
        raise SeenBeforeError("name either a class or a channel to visualise")

    def items(self, examples: Sequence[Example]) -> list[Item]:
        files = self._revision.images(example.id for example in examples)
        if len(files) < len(examples):
            raise Stale(
                "examples were removed from {gallery} meanwhile; try again", self._revision.path
            )
        return list(map(Item, files.values()))

    def _id(self, label: str) -> int:
        return class_id(self._revision.classes, label)

    def _with_examples(self, label: int) -> int:
        if row := self._revision.described.get(label):
            raise SeenBeforeError(f"{row.name!r} has only a description, and this needs examples")
        return label

    def _among_rivals(self, labels: Sequence[str], hidden: Collection[int] = ()) -> Candidates:
        revision, numbers = self._revision, list(map(self._id, labels))
        subset = revision.covering(numbers, revision.read(numbers, patches=False).embedded)
        kept = np.flatnonzero([entry.id not in hidden for entry in subset.entries])
        return revision.as_candidates(subset[kept])

    def _maps(self, item: Item, asked: list[int]) -> tuple[Maps, Candidates]:
        embedder = self._revision.embedder
        (query,) = embedder.run([item])
        embedded = Examples.of_queries([query.embedding])
        candidates = self._candidates or self._revision.candidates(embedded, 2, asked)

        def pictures(rows: Sequence[int]) -> list[Image.Image]:
            return [each.decode() for each in self.items([*map(candidates.subset.example, rows)])]

        return Maps(query, embedder, candidates.model, pictures), candidates

    def _support(self, method: str) -> Callable[[Maps, int], np.ndarray]:
        if method not in METHODS:
            raise SeenBeforeError(f"there is no method {method!r}; use {', '.join(METHODS)}")
        if method == "occlusion":
            return Maps.support
        if self._revision.config.features.turns > 1:
            raise SeenBeforeError(f"{method} cannot follow a gallery that takes any orientation")
        require("train")

        def support(maps: Maps, column: int) -> np.ndarray:
            self._with_examples(int(maps.model.labels[column]))
            gradients = self._gradients(maps.model.worn)
            draw = gradients.saliency if method == "saliency" else gradients.grad_cam
            return draw(maps.image, maps.model.centre(column))

        return support

    def _gradients(self, worn: bool = False) -> "Gradients":
        require("train")
        from seenbefore.training.saliency import Gradients

        revision = self._revision
        if worn not in self._networks:
            features, whitening = revision.config.features, revision.fit.space(worn)
            self._networks[worn] = Gradients(revision.encoders, features, whitening)
        return self._networks[worn]


def _sheet(
    prediction: Prediction,
    image: Image.Image,
    heat: list[HeatMap],
    examples: list[Example],
    pictures: list[Image.Image],
    marks: list[tuple[str, float]],
    note: str | None,
) -> Image.Image:
    sheet, answer = Sheet(), prediction.label or f"unknown; nearest to {prediction.nearest}"
    sheet.title(
        answer + " (provisional)" * prediction.provisional, KNOWN if prediction.label else UNKNOWN
    )
    for line in textwrap.wrap(note or "", NOTE_WIDTH):
        sheet.line(line)
    panels = [Panel(image, Path(prediction.path or "the image").name + box_text(prediction.box))]
    panels += [Panel(each.over(image), each.title) for each in heat]
    sheet.row(panels, max(2 if image.width > 1.5 * image.height else 3, len(panels)))
    roles = dict(
        zip((label for label, _ in marks), ("nearest", "runner-up", "asked"), strict=False)
    )
    shown = zip(pictures, examples, strict=True)
    if panels := [
        Panel(p, e.label or "", f"{roles[e.label or '']}: {e.name or e.id}") for p, e in shown
    ]:
        sheet.row(panels, 5)
    sheet.scale(prediction.threshold or 0, marks)
    return sheet.finished()
