import os

import pytest
from drawn import plates

from seenbefore import Gallery
from seenbefore.encoders.graphs.vit import VisionTransformer
from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.runtime import devices


def test_float_gives_the_answers_of_int8_but_for_near_ties(gallery, monkeypatch):
    queries = [image for design in range(12) for image in plates(design, 4)]
    usual = list(gallery.classify(queries))
    monkeypatch.setattr(devices, "_loaded", type(devices._loaded)())
    monkeypatch.setattr(Pretrained, "key", "in float")
    monkeypatch.setattr(VisionTransformer, "_int8_ranges", lambda self: {})
    for ours, theirs in zip(usual, Gallery(gallery.path).classify(queries), strict=True):
        assert ours.label == theirs.label or ours.unsure
        assert ours.score == pytest.approx(theirs.score, abs=0.08)


def test_asking_for_cuda_without_it_is_explained(gallery, cli):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    for command in (["classify", gallery.path, "x.jpg"], ["train", gallery.path]):
        assert "CUDA" in cli(*command, "--device", "cuda", expect=1, env=hidden).stderr
