"""The input shapes that a gallery may choose from. They are few, so compiled graphs are reused."""

import numpy as np

from seenbefore import priors
from seenbefore.encoders.spec import Shape

ROOMY = 39_200  # pixels; from here on, no larger shape is tried
LANDSCAPES = (Shape(224, 224), Shape(196, 252), Shape(112, 224), Shape(84, 280))


def usual_shape(sizes: list[tuple[int, int]], patch_size: int) -> Shape:
    """The shape nearest to the typical (width, height). Images are stretched, never cropped."""
    aspect = np.median([np.log(width / height) for width, height in sizes])
    shapes = [*LANDSCAPES, *(Shape(*shape[::-1]) for shape in LANDSCAPES)]
    nearest = min(shapes, key=lambda shape: abs(np.log(shape.width / shape.height) - aspect))
    return scaled(nearest, 1, patch_size)


def turned_shape(sizes: list[tuple[int, int]], patch_size: int) -> Shape:
    """For images in any orientation: a square, unless they are clearly oblong."""
    lying = usual_shape([(max(size), min(size)) for size in sizes], patch_size)
    return lying if is_oblong(lying) else usual_shape([(1, 1)], patch_size)


def is_oblong(shape: Shape) -> bool:
    return max(shape) > priors.OBLONG * min(shape)


def scaled(shape: Shape, factor: float, patch_size: int) -> Shape:
    return Shape(*(patch_size * round(side * factor / patch_size) for side in shape))


def other_shapes(usual: Shape, fast: bool, patch_size: int) -> list[Shape]:
    roomy = usual.height * usual.width > ROOMY
    factors = (0.875, 0.75, 0.625) if fast else (0.75,) if roomy else (0.75, 1.25)
    return [scaled(usual, factor, patch_size) for factor in factors]
