"""Set a box's edges more exactly, from a window that it nearly fills.

The window's patches are averaged into one row and one column. A linear map leads from the row to
the left and right edges, and another from the column to the top and bottom.
"""

from dataclasses import dataclass

import numpy as np

from seenbefore.detection.head import affine
from seenbefore.encoders.pooling import Basis

RIM = 2  # patches, which lie mostly beside the subject. Stored finders depend on it


@dataclass(frozen=True)
class Trimmer:
    mean: np.ndarray  # as in a Head
    axes: np.ndarray
    edges: np.ndarray  # (2, inputs + 1, 2): for the row, then the column

    def box(self, patches: np.ndarray) -> np.ndarray:
        """In patches."""
        pairs = map(affine, profiles(patches, self.mean, self.axes), self.edges)
        return np.column_stack(list(pairs)).ravel()


def profiles(patches: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """(2, inputs), of a square window."""
    own = Basis(mean, axes).reduce(patches)
    return np.stack([own[RIM:-RIM].mean(axis=0).ravel(), own[:, RIM:-RIM].mean(axis=1).ravel()])
