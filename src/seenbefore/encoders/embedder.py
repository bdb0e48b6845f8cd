"""The one loop from items to embeddings."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from seenbefore.encoders import pooling
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import Embedding, FeatureSpec, Output, Outputs
from seenbefore.encoders.pooling import Layout
from seenbefore.encoders.spec import COLOUR, Runnable, View
from seenbefore.errors import ImageError
from seenbefore.images.augment import SHIFTED, turned
from seenbefore.images.decode import REDUCED_SIDE
from seenbefore.images.duplicates import digest
from seenbefore.images.wear import flatness
from seenbefore.inputs.items import Item
from seenbefore.parallel import one_blas_thread, ordered_map, within_core_limit
from seenbefore.wording import box_text


class _OwnImage(Item):
    def decode(self, exact: bool = False, side: float = REDUCED_SIDE) -> Image.Image:
        own = self.content
        return own if isinstance(own, Image.Image) else super().decode(exact, side)


class Embedded:
    """What became of one item."""

    def __init__(self, item: Item, features: FeatureSpec) -> None:
        self.item, self.features = item, features
        self.error: ImageError | None = None
        self.image: Image.Image | None = None  # unless it failed, or came from the cache
        self.outputs: list[Outputs] = []  # of the image, then of each augmented copy
        self.pooled: Embedding | None = None
        self.flatness: float | None = None
        self.early: Embedded | None = None  # what a first stage made of it, if that settled it

    @property
    def answering(self) -> tuple[int, "Embedded"]:
        """How many stages it was spared, and what the one that answers made of it."""
        spared, own = self.early.answering if self.early else (-1, self)
        return spared + 1, own

    def check(self) -> None:
        """Raises the `error`, if there is one, with the image's name."""
        if self.error:
            name = (self.item.path or "the image") + box_text(self.item.box)
            raise type(self.error)(f"{name}: {self.error}")

    @property
    def embedding(self) -> Embedding:
        """Pooled on first use, and so on the caller's thread."""
        self.check()
        if self.pooled is None:
            with one_blas_thread():
                own, *copies = map(self.features.embed, self.outputs)
            raw = np.stack([copy.raw for copy in copies]) if copies else None
            self.pooled = own._replace(copies=raw, flatness=self.flatness)
        return self.pooled


class Gate(NamedTuple):
    """The first stage of a cascade."""

    embedder: "Embedder"
    settles: Callable[[Embedded], bool]
    stops: bool  # otherwise a settled item gets its whole embedding too
    earlier: "Gate | None"


class Embedder:
    """Runs only the encoders, and only the layers, that its views need."""

    def __init__(self, encoders: EncoderSet, features: FeatureSpec) -> None:
        self.encoders, self.features = encoders, features

    def run(
        self,
        items: Iterable[Item],
        cache: EmbeddingCache | None = None,
        copies: int = 0,
        gate: Gate | None = None,
    ) -> Iterator[Embedded]:
        """In order, and only a few items ahead. The augmented `copies` of an image depend on its
        pixels alone. The `gate` decides on the caller's thread, as all scoring does."""
        if not (ahead := list(islice(items := iter(items), 1))):
            return  # most refits embed nothing, and need no network
        items, earliest = chain(ahead, items), gate
        while earliest and earliest.earlier:
            earliest = earliest.earlier
        networks = (earliest.embedder if earliest else self)._networks  # later ones may be spared
        lanes = max((network.lanes for network in networks.values()), default=1)

        def arrivals() -> Iterator[tuple[Embedded, Embedded | None]]:
            if not gate:
                yield from ((Embedded(item, self.features), None) for item in items)
                return
            for first in gate.embedder.run(items, cache, gate=gate.earlier):
                each = Embedded(first.item, self.features)
                each.error = first.error
                if not first.error and (first.early or gate.settles(first)):
                    each.early = first
                if not (each.error or (gate.stops and each.early)):
                    self.load()  # on the caller's thread, as the first stage's were
                yield each, first

        def encode(arrival: tuple[Embedded, Embedded | None]) -> tuple[Embedded, bytes | None]:
            each, first = arrival
            if each.error or (gate and gate.stops and each.early):
                return each, None
            key = cache.key(self.stamp, each.item) if cache else None
            if cache and key and (kept := cache.get(key)):
                each.pooled = kept
                return each, None
            with within_core_limit(lanes):
                self._fill(each, copies, first)
            return each, None if each.error else key

        try:
            # More threads than run at once, so that a decoded image is always waiting.
            for each, key in ordered_map(encode, arrivals(), 2 + lanes):
                if cache and key:
                    cache.put(key, each.embedding)
                yield each
        finally:
            if cache:
                cache.flush()

    def _fill(self, each: Embedded, copies: int, first: Embedded | None) -> None:
        """It repeats none of the work that a `first` stage did."""
        if first and first.image:
            image, each.flatness = first.image, first.flatness
        else:
            try:
                image, first = each.item.decode(), None
            except ImageError as error:
                each.error = error
                return
            each.flatness = flatness(image)
        known = first.outputs[0] if first and first.features.shape == self.features.shape else None
        each.image, each.outputs = image, [self._outputs(image, known)]
        if copies:
            random = np.random.default_rng(list(digest(image)))
            each.outputs += [self._outputs(SHIFTED(image, random)) for _ in range(copies)]

    def embeddings(
        self, images: Iterable[bytes | Image.Image], copies: int = 0
    ) -> Iterator[Embedding]:
        """Of a gallery's own files, or of images that are decoded already."""
        return (each.embedding for each in self.run(map(_OwnImage, images), copies=copies))

    def outputs(self, images: Iterable[Image.Image]) -> Iterator[Outputs]:
        """Not yet pooled, so the spec needs no gains or bases."""
        return (each.outputs[0] for each in self.run(map(_OwnImage, images)))

    @cached_property
    def stamp(self) -> bytes:
        """Embedders with equal stamps give equal embeddings."""
        features, custom = self.features, self.encoders.custom
        facts = features.shape, features.gains, features.patch_view, features.turns
        stamp = hashlib.sha256(repr(facts).encode())
        for basis in features.bases.values():
            stamp.update(basis.mean.tobytes() + basis.axes.tobytes())
        stamp.update(custom.key.encode() if custom else b"")
        return stamp.digest()

    def load(self) -> None:
        """Now, and not at the first image."""
        _ = self._networks

    @cached_property
    def _networks(self) -> dict[str, Runnable]:
        """Loaded on first use, since most edits embed nothing."""
        shape, views = self.features.shape, self.features.gains
        return {
            name: self.encoders[name].network(
                self.encoders.shape(name, shape), {v.output for v in views if v.encoder == name}
            )
            for name in {view.encoder for view in views if view != COLOUR}
        }

    def _outputs(self, image: Image.Image, known: Outputs | None = None) -> Outputs:
        views = [view for view in self.features.gains if view not in (known or ())]
        turns = [image] if self.features.turns == 1 else turned(image, self.features.turns)
        first, *others = (self._upright_outputs(each, views) for each in turns)
        if others:
            first = {view: _mean([each[view] for each in (first, *others)]) for view in first}
        return first | (known or {})

    def _upright_outputs(self, image: Image.Image, views: list[View]) -> Outputs:
        usual, names = self.features.shape, {view.encoder for view in views if view != COLOUR}
        shapes = {name: self.encoders.shape(name, usual) for name in names}
        sized = {
            shape: image.resize(shape[::-1], Image.Resampling.BICUBIC)
            for shape in {usual, *shapes.values()}
        }
        resized = sized[usual]
        results = {name: self._networks[name](np.asarray(sized[shapes[name]])) for name in names}
        outputs: Outputs = {}
        for view in views:
            output = (
                pooling.colour(resized) if view == COLOUR else results[view.encoder][view.output]
            )
            outputs[view] = Layout.of(output, resized) if view.pooling == "grid" else output
        return outputs


def _mean(outputs: list[Output]) -> Output:
    if isinstance(outputs[0], Layout):
        return Layout(*(np.mean(part, axis=0) for part in zip(*outputs, strict=True)))
    return np.mean(outputs, axis=0)
