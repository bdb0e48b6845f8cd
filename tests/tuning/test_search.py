import numpy as np
from drawn import KNOWN, NAMES, plates, share

from seenbefore import Gallery


def test_fast_tuning_does_less_work_and_says_what_it_cost(gallery):
    before, after = gallery.info().choice, gallery.tune(fast=True).choice
    assert after.width * after.height < before.width * before.height
    assert "points of OSCR" in after.description
    assert np.mean([share(gallery, plates(d, 5), NAMES[d]) for d in KNOWN]) >= 0.8
    assert gallery.tune().choice == before


def test_it_tunes_again_only_when_it_has_doubled(tmp_path):
    gallery = Gallery(tmp_path / "g")
    assert [gallery.add(plates(d, 2), NAMES[d]).tuned for d in range(5)] == [1, 1, 0, 1, 0]
