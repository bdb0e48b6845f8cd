"""The one loop from items to embeddings."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from PIL import Image

from seenbefore.encoders import pooling
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import Embedding, FeatureSpec, Output, Outputs
from seenbefore.encoders.pooling import Layout
from seenbefore.encoders.spec import COLOUR, Runnable
from seenbefore.errors import ImageError
from seenbefore.images.augment import SHIFTED, turned
from seenbefore.images.duplicates import digest
from seenbefore.images.wear import flatness
from seenbefore.inputs.items import Item
from seenbefore.parallel import one_blas_thread, ordered_map
from seenbefore.wording import box_text


class _OwnImage(Item):
    def decode(self, exact: bool = False) -> Image.Image:
        return self.content if isinstance(self.content, Image.Image) else super().decode(exact)


class Embedded:
    """What became of one item."""

    def __init__(self, item: Item, features: FeatureSpec) -> None:
        self.item, self._features = item, features
        self.error: ImageError | None = None
        self.image: Image.Image | None = None  # unless it failed, or came from the cache
        self.outputs: list[Outputs] = []  # of the image, then of each augmented copy
        self.pooled: Embedding | None = None
        self.flatness: float | None = None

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
                own, *copies = map(self._features.embed, self.outputs)
            raw = np.stack([copy.raw for copy in copies]) if copies else None
            self.pooled = own._replace(copies=raw, flatness=self.flatness)
        return self.pooled


class Embedder:
    """Runs only the encoders, and only the layers, that its views need."""

    def __init__(self, encoders: EncoderSet, features: FeatureSpec) -> None:
        self.encoders, self.features = encoders, features

    def run(
        self, items: Iterable[Item], cache: EmbeddingCache | None = None, copies: int = 0
    ) -> Iterator[Embedded]:
        """In order, and only a few items ahead. The augmented `copies` of an image depend on its
        pixels alone."""
        networks, stamp = self._networks, self.stamp if cache else b""

        def encode(item: Item) -> tuple[Embedded, bytes | None]:
            each, key = Embedded(item, self.features), cache.key(stamp, item) if cache else None
            if cache and key and (kept := cache.get(key)):
                each.pooled = kept
                return each, None
            try:
                each.image = image = item.decode()
            except ImageError as error:
                each.error = error
                return each, None
            each.outputs.append(self._outputs(image))
            each.flatness = flatness(image)
            if copies:
                random = np.random.default_rng(list(digest(image)))
                each.outputs += [self._outputs(SHIFTED(image, random)) for _ in range(copies)]
            return each, key

        # More threads than run at once, so that a decoded image is always waiting.
        threads = 2 + max((network.lanes for network in networks.values()), default=1)
        try:
            for each, key in ordered_map(encode, items, threads):
                if cache and key:
                    cache.put(key, each.embedding)
                yield each
        finally:
            if cache:
                cache.flush()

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

    def _outputs(self, image: Image.Image) -> Outputs:
        if self.features.turns == 1:
            return self._upright_outputs(image)
        first, *others = map(self._upright_outputs, turned(image, self.features.turns))
        return {view: _mean([each[view] for each in (first, *others)]) for view in first}

    def _upright_outputs(self, image: Image.Image) -> Outputs:
        usual = self.features.shape
        shapes = {name: self.encoders.shape(name, usual) for name in self._networks}
        sized = {
            shape: image.resize(shape[::-1], Image.Resampling.BICUBIC)
            for shape in {usual, *shapes.values()}
        }
        resized = sized[usual]
        results = {
            name: run(np.asarray(sized[shapes[name]])) for name, run in self._networks.items()
        }
        outputs: Outputs = {}
        for view in self.features.gains:
            output = (
                pooling.colour(resized) if view == COLOUR else results[view.encoder][view.output]
            )
            outputs[view] = Layout.of(output, resized) if view.pooling == "grid" else output
        return outputs


def _mean(outputs: list[Output]) -> Output:
    if isinstance(outputs[0], Layout):
        return Layout(*(np.mean(part, axis=0) for part in zip(*outputs, strict=True)))
    return np.mean(outputs, axis=0)
