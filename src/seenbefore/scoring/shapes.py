"""The input shapes that a gallery may choose from. They are few, so compiled graphs are reused."""

import numpy as np

from seenbefore.encoders.spec import Shape

STEP = 14  # DINOv2's patch
LANDSCAPES = (Shape(224, 224), Shape(196, 252), Shape(112, 224), Shape(84, 280))


def usual_shape(sizes: list[tuple[int, int]]) -> Shape:
    """The shape nearest to the typical (width, height). Images are stretched, never cropped."""
    aspect = np.median([np.log(width / height) for width, height in sizes])
    shapes = [*LANDSCAPES, *(Shape(*shape[::-1]) for shape in LANDSCAPES)]
    return min(shapes, key=lambda shape: abs(np.log(shape.width / shape.height) - aspect))


def scaled(shape: Shape, factor: float) -> Shape:
    return Shape(*(STEP * round(side * factor / STEP) for side in shape))


def other_shapes(usual: Shape, fast: bool) -> list[Shape]:
    roomy = usual.height * usual.width > 200 * STEP**2
    factors = (0.875, 0.75, 0.625) if fast else (0.75,) if roomy else (0.75, 1.25)
    return [scaled(usual, factor) for factor in factors]
