"""What each region is worth: cover sets of regions, ask the gallery again, and share out the loss.

    score(all) - score(some covered) = the sum of the covered regions' worths

is solved by ridge regression. It needs only scores, so it suits any encoder and scorer.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from seenbefore import priors


@dataclass(frozen=True)
class Occlusion:
    shares: np.ndarray  # (rows, columns, regions)
    covered: np.ndarray  # (probes, regions)

    @classmethod
    def of(cls, shares: np.ndarray, probes: int) -> "Occlusion":
        """Each region is covered about as often as any other, and in changing company."""
        regions, random = shares.shape[2], np.random.default_rng(0)
        at_once = max(1, round(priors.COVERED_SHARE * regions))
        met, covered = np.zeros((regions, regions)), np.zeros((probes, regions), bool)
        for row in covered:
            for _ in range(at_once):
                wear = met.diagonal() + met[row].sum(axis=0) + random.random(regions)
                row[np.where(row, np.inf, wear).argmin()] = True
            met += np.outer(row, row)
        return cls(shares, covered)

    def probes(self, image: Image.Image, cover: Image.Image) -> list[Image.Image]:
        owners = self.shares.argmax(axis=2)
        masks = (Image.fromarray(255 * row[owners].astype(np.uint8)) for row in self.covered)
        smooth = (mask.resize(image.size, Image.Resampling.BILINEAR) for mask in masks)
        return [Image.composite(cover, image, mask) for mask in smooth]

    def heat(self, losses: np.ndarray) -> np.ndarray:
        """(rows, columns): worth for each patch, from what each probe lost."""
        design = self.covered.astype(float)
        system = design.T @ design + priors.OCCLUSION_RIDGE * np.eye(design.shape[1])
        worths = np.linalg.solve(system, design.T @ losses)
        areas = self.shares.sum(axis=(0, 1))
        return self.shares @ (worths / np.maximum(areas, areas.mean() / 2))


def plain_cover(image: Image.Image) -> Image.Image:
    """The image's mean colour."""
    return image.resize((1, 1), Image.Resampling.BOX).resize(image.size)
