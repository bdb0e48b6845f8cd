"""The parts of training against the papers' tables and naive versions of their formulas."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from seenbefore.images.augment import masked_copy
from seenbefore.train_options import Options
from seenbefore.training.dataset import Split
from seenbefore.training.losses import class_loss
from seenbefore.training.meta import MetaClassifier, mine_pairs
from seenbefore.training.networks import ThesisNet
from seenbefore.tuning.folds import NEVER


@pytest.mark.parametrize(
    ("name", "layers", "table"),
    [
        ("vgg", [2, 2, 2, 2, 2, 1, 1], [9568, 18496, 18496, 55424, 73856, 65664, 4128]),
        ("resnet", [1, 2, 3, 3, 3, 3, 1, 1], [320, 18496, 19552, 19552, 57536, 78016, 8320, 32800]),
    ],
)
def test_parameter_counts_are_those_of_tables_3_1_and_3_2(name, layers, table):
    """The tables count weights and biases, and leave out batch norm."""
    net = ThesisNet(name, (64, 128), colour=False, embedding_size=32)
    counted = [m for m in net.modules() if isinstance(m, torch.nn.Conv2d | torch.nn.Linear)]
    sizes = [sum(p.numel() for p in layer.parameters()) for layer in counted]
    assert [part.sum() for part in np.split(sizes, np.cumsum(layers)[:-1])] == table
    assert sum(sizes) == {"vgg": 245_632, "resnet": 234_592}[name]
    assert net(torch.zeros(2, 64, 128, 3)).shape == (2, 32)


@pytest.mark.parametrize(
    ("name", "margin", "target"),
    [
        ("arcface", 0.4, lambda angle, length: 16 * math.cos(angle + 0.4)),
        ("cosface", 0.3, lambda angle, length: 16 * (math.cos(angle) - 0.3)),
        ("sphereface", 1.5, lambda angle, length: length * math.cos(1.5 * angle)),
    ],
)
def test_margin_losses_follow_equations_2_11_to_2_13(name, margin, target):
    torch.manual_seed(0)
    loss, labels = class_loss(name, 5, 8, margin, 16), torch.arange(10) % 5
    centres = loss.W.detach().T
    embeddings = 2 * centres[labels] + 0.3 * torch.randn(10, 8)
    expected = []
    for x, label in zip(embeddings, labels, strict=True):
        length = float(x.norm())
        angles = [math.acos(float(x @ w) / length) for w in centres]
        logits = [(length if name == "sphereface" else 16) * math.cos(a) for a in angles]
        logits[label] = target(angles[label], length)
        expected.append(math.log(sum(map(math.exp, logits))) - logits[label])
    assert loss(embeddings, labels).item() == pytest.approx(np.mean(expected), rel=1e-4)


def test_the_triplet_loss_uses_semi_hard_triplets():
    torch.manual_seed(0)
    embeddings, labels = torch.randn(12, 4), torch.arange(12) % 3
    distance = 1 - torch.cosine_similarity(embeddings[:, None], embeddings, dim=2)
    gaps = [
        float(distance[a, n] - distance[a, p])
        for a in range(12)
        for p in range(12)
        for n in range(12)
        if a != p and labels[a] == labels[p] != labels[n]
    ]
    expected = np.mean([0.5 - gap for gap in gaps if 0 < gap < 0.5])
    assert class_loss("triplet", 3, 4, 0.5, None)(embeddings, labels).item() == pytest.approx(
        expected
    )


def test_the_scale_heuristic_gives_the_thesis_example():
    assert Options(scale="auto").for_classes(100)["scale"] == pytest.approx(9.2, abs=0.05)


def test_each_box_is_masked_by_its_own_chance():
    image, random = Image.new("RGB", (100, 20), "white"), np.random.default_rng(0)
    boxes = np.array([[0.1, 0.2, 0.3, 0.8], [0.6, 0.2, 0.8, 0.8]])
    copies = np.array([masked_copy(image, random, boxes, 0.5, 99) for _ in range(400)])[..., 0]
    first, second = (copies[:, 10, x] == 99 for x in (20, 70))
    assert [first.mean(), second.mean(), (first & second).mean()] == pytest.approx(
        [0.5, 0.5, 0.25], abs=0.07
    )
    assert 0 < (copies[first, 10, 10] == 99).mean() < 1  # edges are jittered
    assert (copies[:, :, 40:50] == 255).all()


def test_pairs_are_the_nearest_examples_of_the_own_and_the_five_nearest_classes():
    labels = np.repeat(np.arange(8), 7)
    vectors = np.random.default_rng(0).normal(size=(56, 6))

    def cosine(a, b):
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    expected = []
    for row, (x, own) in enumerate(zip(vectors, labels, strict=True)):
        ranked = sorted({*range(8)} - {own}, key=lambda c: -cosine(x, vectors[labels == c].mean(0)))
        for label in (own, *ranked[:5]):
            others = [other for other in np.flatnonzero(labels == label) if other != row]
            expected.append([row, *sorted(others, key=lambda o: -cosine(x, vectors[o]))[:5]])
    assert mine_pairs(vectors, labels).tolist() == expected


def test_the_meta_classifier_ignores_the_order_of_examples():
    head, sets = MetaClassifier().eval(), torch.rand(3, 6, 1280)
    assert torch.allclose(head(sets), head(sets[:, [0, 4, 2, 5, 1, 3]]), atol=1e-5)
    assert not torch.allclose(head(sets), head(sets[:, [1, 0, 2, 3, 4, 5]]), atol=1e-5)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(NEVER, 4), min_size=1, max_size=12), min_size=3, max_size=12))
def test_held_out_examples_share_no_fold_with_trained_ones(classes):
    classes = [[0, 1], *classes]
    labels = np.repeat(np.arange(len(classes)), [len(each) for each in classes])
    folds = np.concatenate(classes)
    split = Split.of(labels, folds, 0.2, seed=0)
    cells = labels * 10 + folds
    assert not np.isin(cells[split.asked], cells[~split.asked]).any()
    assert (folds[split.asked] != NEVER).all()
    assert set(labels[~split.asked]) == set(labels)
    assert set(labels[split.trained]) == set(labels) - set(split.held_out)
    assert min(len(split.held_out), len(set(labels[split.trained]))) >= 2
