"""Find the likeliest of some candidate names for each proposal."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from seenbefore import priors
from seenbefore.arrays import softmax, unit
from seenbefore.discovery.result import Discovery
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.phrases import Phrasebook
from seenbefore.encoders.registry import TEXT_VIEW
from seenbefore.progress import Progress, counted
from seenbefore.results import LikelyName
from seenbefore.tuning.config import TunedConfig

SHOWN_NAMES = 3


def named(found: Discovery, candidates: Mapping[str, str | None], progress: Progress) -> Discovery:
    """`candidates` gives each name's description, if it has one."""
    if not found.proposals:
        return found
    names = list(candidates)
    texts = Phrasebook({}, progress).described([candidates[name] or name for name in names])
    typical = [proposal.members[: priors.NAMED_MEMBERS] for proposal in found.proposals]
    images = [found.images[place] for places in typical for place in places]
    embedder = Embedder(EncoderSet(TEXT_VIEW.encoder), TunedConfig.for_descriptions().features)
    embedded = counted(embedder.run(images), progress, "Naming", len(images))
    proposals = []
    for proposal, places in zip(found.proposals, typical, strict=True):
        look = unit(np.mean([e.embedding.vector for e in islice(embedded, len(places))], axis=0))
        shares = softmax(priors.NAME_SHARPNESS * (texts @ look))
        best = np.argsort(-shares, kind="stable")[:SHOWN_NAMES]
        likely = tuple(LikelyName(names[place], float(shares[place])) for place in best)
        proposals.append(replace(proposal, names=likely))
    return replace(found, proposals=proposals)
