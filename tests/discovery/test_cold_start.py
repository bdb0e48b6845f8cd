"""Discovery with no gallery, and clustering on made-up vectors."""

import numpy as np
import pytest
from drawn import figures, labels, plates

from seenbefore import Gallery
from seenbefore.arrays import unit
from seenbefore.discovery.clustering import NONE, cluster, cluster_alone
from seenbefore.discovery.novelty import Verdicts
from seenbefore.discovery.space import ClusteringSpace


def scattered(centres, truth, random):
    return unit(centres[truth] + 0.7 * unit(random.normal(size=centres[truth].shape))).astype("f4")


def test_a_pile_is_grouped_and_its_named_groups_are_the_first_gallery(tmp_path):
    gallery, images = (
        Gallery(tmp_path / "g"),
        [image for design in range(4) for image in plates(design, 6)],
    )
    found = gallery.discover([*images, b"no image"])
    groups = {proposal.number: {m // 6 for m in proposal.members} for proposal in found.proposals}
    assert sorted(map(list, groups.values())) == [[0], [1], [2], [3]]
    assert found.rows[-1].error and not gallery.path.exists()
    assert found.to_pandas()["cluster"].notna().sum() >= 22
    assert found._repr_png_() != found.proposals[0]._repr_png_() is not None
    gallery.add(found.named({number: f"d{design}" for number, (design,) in groups.items()}))
    assert labels(gallery, [plates(design, 1, seed=2)[0] for design in (0, 3)]) == ["d0", "d3"]


def test_growth_founds_a_gallery_only_if_there_is_something_to_found_it_on(tmp_path):
    gallery = Gallery(tmp_path / "g")
    for pile in ([], [b"no image"], plates(0, 1)):
        found = gallery.discover(pile, grow=True)
        assert len(found.rows) == len(pile) and not (found.proposals or gallery.path.exists())
    founded = gallery.discover(plates(0, 5) + plates(1, 5), grow=True).founded
    assert len(founded) == 2 and gallery.info().provisional == list(founded)


def test_each_proposal_gets_its_likeliest_names_from_a_plain_list(tmp_path):
    (tmp_path / "names.txt").write_text("cat, tabby\n\nblue square\nred circle\ngreen triangle\n")
    pile = figures("red circle", 5) + figures("blue square", 4)
    found = Gallery().discover(pile, names=tmp_path / "names.txt")
    assert [each.names[0].name for each in found.proposals] == ["red circle", "blue square"]
    assert "perhaps red circle (" in str(found.proposals[0])
    assert found.to_polars()["name"][0] == "red circle"


@pytest.mark.parametrize(("classes", "size", "frames"), [(30, 8, 1), (3, 120, 1), (10, 6, 4)])
def test_classes_come_out_whole_whatever_their_size_and_their_bursts(classes, size, frames):
    random, truth = np.random.default_rng(0), np.arange(classes).repeat(size)
    pile = scattered(unit(random.normal(size=(classes, 96))), truth, random).repeat(frames, axis=0)
    pile += 0.005 * random.standard_normal(pile.shape, "f4")
    found = cluster_alone(ClusteringSpace.of_pile(pile)(pile))
    assert (
        len({*zip(truth.repeat(frames), found, strict=True)}) == len({*found} - {NONE}) == classes
    )


def test_a_known_class_at_another_place_is_not_proposed_though_its_look_alike_is():
    """The odd images are the same; only whether the class itself is in the pile differs."""
    random, labels = np.random.default_rng(0), np.arange(20).repeat(5)
    centres = unit(random.normal(size=(21, 96)))
    centres[20] = unit(0.9 * centres[0] + 1.4 * centres[20])
    examples = scattered(centres, labels, random)

    def proposed(present):
        truth = np.r_[present.repeat(6), [20] * 15]
        verdicts = Verdicts(np.where(truth < 20, 0.8, -0.6), truth % 20)
        pile = scattered(centres, truth, np.random.default_rng(1))
        return (cluster(examples, labels, np.ones(20, bool), pile, verdicts) >= 20).sum()

    assert (proposed(np.arange(20)), proposed(np.arange(1, 20))) == (15, 0)
