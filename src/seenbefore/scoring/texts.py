"""All that a gallery has drawn from the names and descriptions of its classes."""

from dataclasses import dataclass, field

import numpy as np

from seenbefore.scoring.descriptions import Descriptions
from seenbefore.scoring.name_evidence import NameEvidence


@dataclass(frozen=True)
class Texts:
    vectors: dict[str, np.ndarray] = field(default_factory=dict)  # so that none is embedded twice
    phrases: dict[int, str] = field(default_factory=dict)  # that count, by label
    names: NameEvidence | None = None
    descriptions: Descriptions | None = None
    lacked: str = ""  # why some names could not be read
