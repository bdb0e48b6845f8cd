"""Choose views for a pile when there are no examples, from a guess at its classes."""

from itertools import islice

import numpy as np
from PIL import Image

from seenbefore.discovery.clustering import NONE, cluster_alone
from seenbefore.discovery.space import ClusteringSpace
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.errors import ImageError
from seenbefore.inputs.items import Item
from seenbefore.parallel import ordered_map
from seenbefore.progress import Progress
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.folds import NEVER
from seenbefore.tuning.sample_views import SampleViews
from seenbefore.tuning.shapes import usual_shape
from seenbefore.tuning.tuner import Tuner

SAMPLE_SIZE = 64


def config_for(pile: list[Item], encoders: EncoderSet, progress: Progress) -> TunedConfig | None:
    """None if no image can be read."""
    shuffled = (pile[row] for row in np.random.default_rng(0).permutation(len(pile)))
    if not (images := list(islice(filter(None, ordered_map(_decoded, shuffled)), SAMPLE_SIZE))):
        return None
    rows, main = np.arange(len(images)), encoders.views[0]
    sizes = [image.size for image in images]
    shape = encoders.main.fixed_shape or usual_shape(sizes, encoders.main.patch_size)
    views = SampleViews(encoders, images, rows, 1, progress)
    vectors = views.pooled(shape, [main], rows, "Surveying")[main].vectors
    clusters = cluster_alone(ClusteringSpace.of_pile(vectors)(vectors))
    labels = np.where(clusters == NONE, len(rows) + rows, clusters)
    order = np.argsort(labels, kind="stable")
    never = np.full(len(rows), NEVER)  # guessed labels can measure nothing
    tuner = Tuner(encoders, [images[r] for r in order], labels[order], never, progress, False, dict)
    return tuner.for_pile()


def _decoded(image: Item) -> Image.Image | None:
    try:
        return image.decode()
    except ImageError:
        return None
