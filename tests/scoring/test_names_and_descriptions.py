"""The formulas for texts, on made-up vectors."""

import numpy as np
import pytest

from seenbefore import priors
from seenbefore.arrays import unit
from seenbefore.encoders.phrases import offered_phrases
from seenbefore.scoring.descriptions import Descriptions
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.model import Model
from seenbefore.scoring.name_evidence import NameEvidence
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.whitening import origin_of

WIDTH = 64


def world(classes, seed=0, each=3):
    """Texts, and examples whose last part leans toward their own class's as real images do."""
    random = np.random.default_rng(seed)
    texts, labels = unit(random.normal(size=(classes, WIDTH))), np.arange(classes).repeat(each)
    read = unit(texts[labels] + 1.2 * unit(random.normal(size=(len(labels), WIDTH))))
    vectors = np.hstack([random.normal(0, 0.1, (len(labels), 8)), read]).astype(np.float32)
    return (0.2 * texts).astype(np.float32), Examples(2 * labels + 1, vectors)


def fit(texts, examples):
    means = examples.class_means()
    return NameEvidence.fit(means, dict(zip(means.labels.tolist(), texts[:, None], strict=True)))


def test_names_add_what_the_formula_says():
    texts, examples = world(8)
    examples, queries = examples[np.r_[0, 3:24]], world(8)[1][1::3]
    names = fit(texts, examples)
    plain, named = (
        Model.fit(examples, Settings(names=each), origin_of(examples)).score(queries)
        for each in (None, names)
    )
    own = [examples.vectors[examples.labels == 2 * c + 1, 8:] @ texts[c] for c in range(8)]
    level = np.average([each.mean() for each in own], weights=names.trust)
    for q, c in np.ndindex(8, 8):
        k = len(own[c])
        lead = queries.vectors[q, 8:] @ texts[c] - level - k / (k + 1) * (own[c].mean() - level)
        expected = names.trust[c] / k**0.6 * min(lead, priors.MOST_NAME_GAIN)
        added = named.similarities[q, c] - plain.similarities[q, c]
        assert added == pytest.approx(priors.NAME_WEIGHTS["kernel"] * expected, abs=1e-4)


def test_a_worn_model_can_leave_the_text_view_unread():
    (texts, examples), copies = world(8), world(8, seed=1)[1]
    settings = Settings(names=fit(texts, examples), unread_when_worn=WIDTH)
    model = Model.fit(examples, settings, origin_of(examples), copies)
    other = Examples(examples.labels, np.hstack([examples.vectors[:, :8], copies.vectors[:, 8:]]))
    np.testing.assert_array_equal(model.score(examples).classes, model.score(other).classes)


def test_the_papers_scorers_take_no_names():
    texts, examples = world(8)
    settings = Settings("cosine", names=fit(texts, examples))
    assert not Model.fit(examples, settings, origin_of(examples)).score(examples).by_name.any()


@pytest.mark.parametrize("classes", [10, 40, 1500])
@pytest.mark.parametrize("seed", range(3))
def test_right_names_count_and_shuffled_ones_do_not(classes, seed):
    texts, examples = world(classes, seed)
    assert len(fit(texts, examples).labels) >= 0.99 * classes
    assert fit(np.roll(texts, 1, axis=0), examples) is None


def test_among_right_names_wrong_ones_do_not_count():
    texts, examples = world(40)
    texts[:10] = np.roll(texts[:10], 1, axis=0)
    counted = set(fit(texts, examples).labels // 2)
    assert counted >= set(range(10, 40)) and len(counted) <= 32


def test_three_names_could_agree_by_chance():
    assert fit(*world(3)) is None


def test_the_phrase_that_fits_best_stands_for_a_class():
    texts, examples = world(8)
    offered = {2 * c + 1: texts[[c - 1, c] if c % 2 else [c, c - 1]] for c in range(8)}
    assert NameEvidence.fit(examples.class_means(), offered).chosen.tolist() == [0, 1] * 4


def test_descriptions_score_as_the_formula_says():
    texts, examples = world(12)
    shown, labels = examples[:6].class_means(), np.arange(30, 39)
    found = Descriptions.fit(labels, texts[2:11], texts[11:], texts[0], 1, shown)
    scores = found.scores(examples.vectors)
    ceilings = found.ceilings(examples.vectors, np.resize([1, 3, 30], len(examples)))
    for row, vector in enumerate(examples.vectors[:, 8:]):
        cosines = texts[2:11] @ vector
        rivals = np.sort(cosines)[-6:-1].mean() - found.rivals
        np.testing.assert_allclose(scores[row], cosines - 0.4 * rivals - found.bars, atol=1e-5)
        usual = [*(shown.vectors[:, 8:] @ texts[11] + 0.03).clip(0.08), cosines[0]][row % 3]
        assert ceilings[row] == pytest.approx(4 * (usual - vector @ texts[11]), abs=1e-5)
    assert (shown.vectors[:, 8:] @ texts[2:11].T < found.bars).all()


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["c017", "c018", "17"], []),
        (["SKU-4471", "SKU-4472", "SKU_9"], []),
        (["plate 1", "plate 2", "plate 3", "owl"], ["owl"]),
        (["001.Snowy_Owl", "RedFox", "A photo of a cat."], ["snowy owl", "red fox", "a cat"]),
        (["2-door car", "4-door car", "07_van", "bus"], ["2 door car", "4 door car", "van", "bus"]),
        (["猫", "Bär", "Boeing 747"], ["猫", "bär", "boeing 747"]),
    ],
)
def test_codes_are_not_read(names, expected):
    offered = offered_phrases({n: (name, None, None) for n, name in enumerate(names)})
    assert [phrase for each in offered.values() for phrase in each] == expected


def test_a_group_and_a_description_are_offered_too():
    classes = {
        1: ("kiwi", "fruit", None),
        2: ("c7", "birds", "A brown kiwi."),
        3: ("c8", "g2", None),
    }
    assert offered_phrases(classes) == {1: ["kiwi", "kiwi, fruit"], 2: ["birds", "a brown kiwi"]}


def test_among_few_names_one_that_means_nothing_does_not_count():
    texts, examples = world(6)
    texts[2] = world(7, seed=1)[0][6]
    assert fit(texts, examples).labels.tolist() == [1, 3, 7, 9, 11]
