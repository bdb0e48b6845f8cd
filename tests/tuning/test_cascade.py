"""Stages that settle clear images, on drawn objects with the real encoders."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from drawn import NOTHING, labels, objects, save

from seenbefore import Gallery, priors
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.features import FeatureSpec
from seenbefore.encoders.registry import DEFAULT_VIT, TEXT_VIEW
from seenbefore.encoders.spec import COLOUR, Shape
from seenbefore.errors import MissingWeights, Stale
from seenbefore.evaluation import evaluate
from seenbefore.images.wear import worn_copy
from seenbefore.index.reader import Revision
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.wear import WornCopies
from seenbefore.store import serialisation, state
from seenbefore.store.database import reading
from seenbefore.tuning import cascade
from seenbefore.tuning.cascade import CascadeFitter, FirstStage, Outlook
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.validation import cross_validate

KINDS, SHAPE, TOKEN = 10, Shape(224, 224), DEFAULT_VIT.views[0]
QUERIES = [image for kind in range(KINDS + 4) for image in objects(kind, 3)] + NOTHING


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cascade")
    for kind in range(KINDS):
        save(objects(kind, 5, seed=0), folder / "examples" / str(kind))
    Gallery(folder / "g").add(folder / "examples", encoder="dinov2-small")
    return folder / "g"


@pytest.fixture
def passes(monkeypatch):
    """The shape of each pass through an encoder."""
    seen, outputs = [], Embedder._outputs

    def noted(embedder, *arguments):
        seen.append(embedder.features.shape)
        return outputs(embedder, *arguments)

    monkeypatch.setattr(Embedder, "_outputs", noted)
    return seen


def by_every_stage(path, queries, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(serialisation, "_load_cascade", lambda *_: None)
        return list(Gallery(path).classify(queries))


def test_clear_images_stop_early_and_get_the_same_answers(gallery, passes, monkeypatch):
    choice, answers = gallery.info().choice, list(gallery.classify(QUERIES))
    going_on = passes.count((choice.height, choice.width)) / len(QUERIES)
    assert 0 < going_on < 0.6
    assert choice.going_on == pytest.approx(going_on, abs=0.3)
    assert f"about {choice.going_on:.0%} of all images" in choice.description
    exact = by_every_stage(gallery.path, QUERIES, monkeypatch)
    assert sum(a.label != e.label for a, e in zip(answers, exact, strict=True)) <= 1
    assert not any(a.worn for a, e in zip(answers, exact, strict=True) if not e.worn)
    assert np.mean([abs(a.score - e.score) for a, e in zip(answers, exact, strict=True)]) < 0.1


def test_worn_images_go_on(gallery, monkeypatch):
    worn = [worn_copy(image, 1) for image in QUERIES[: 3 * KINDS]]
    exact = by_every_stage(gallery.path, worn, monkeypatch)
    same = [a == e for a, e in zip(gallery.classify(worn), exact, strict=True) if e.worn]
    assert len(same) >= 10
    assert np.mean(same) >= 0.85


def test_an_answer_depends_on_its_image_alone(gallery, tmp_path, passes, monkeypatch):
    paths = save(QUERIES[:-7:2], tmp_path / "in")
    answers = list(gallery.classify(paths, top=3))
    assert [gallery.classify_one(path, top=3) for path in paths] == answers
    assert list(gallery.classify(paths[::-1], top=3, cache=True)) == answers[::-1]
    passes.clear()
    assert list(gallery.classify(paths, top=3, cache=True)) == answers
    assert not passes


def test_explain_and_evaluate_give_the_answers_of_classify(gallery, tmp_path, monkeypatch):
    for kind in (0, 1, 2, KINDS, KINDS + 1):
        save(objects(kind, 4), tmp_path / "test" / str(kind))
    answers = list(gallery.classify(tmp_path / "test"))
    exact = by_every_stage(gallery.path, tmp_path / "test", monkeypatch)
    early = next(a for a, e in zip(answers, exact, strict=True) if a.score != e.score)
    for method in ("occlusion", "saliency"):
        explained = gallery.explain(early.path, method=method).prediction
        assert (explained.label, explained.score) == (early.label, early.score)

    outcomes, of_case = [], evaluate.outcomes_of
    monkeypatch.setattr(
        evaluate, "outcomes_of", lambda *a: outcomes.append(of_case(*a)) or outcomes[-1]
    )
    gallery.evaluate(tmp_path / "test")
    assert outcomes[0].score == pytest.approx([a.score for a in answers], abs=1e-4)


def test_discover_sees_every_image_whole(gallery):
    found = gallery.discover(objects(0, 4) + objects(KINDS + 1, 6))
    assert [sorted(proposal.members) for proposal in found.proposals] == [[*range(4, 10)]]


def test_an_unreadable_file_is_reported_as_ever(gallery, tmp_path):
    (tmp_path / "bad.jpg").write_text("no image")
    bad, good = gallery.classify([tmp_path / "bad.jpg", QUERIES[0]])
    assert bad.error and good.label == "0"


def test_a_further_class_embeds_no_example_again(gallery, passes):
    gallery.add(objects(KINDS, 5, seed=0), "new")
    assert len(passes) <= 5 * 4  # each, and its worn copy, at both shapes
    assert labels(gallery, objects(KINDS, 2)) == ["new"] * 2


def test_a_large_gallery_has_it_too(gallery, tmp_path, passes, monkeypatch):
    small = labels(gallery, QUERIES)
    monkeypatch.setattr(priors, "LARGE_GALLERY", 20)
    monkeypatch.setattr(priors, "MANY_CLASSES", 5)
    large = Gallery(shutil.copy(gallery.path, tmp_path / "large"))
    assert large.tune(balanced=True).choice.going_on < 0.6
    passes.clear()
    answers = large.classify(QUERIES)
    first = [next(answers).label for _ in range(5)]
    large.rename("9", "nine")  # the rest come from a later revision
    assert [{"nine": "9"}.get(a.label, a.label) for a in answers] == small[5:]
    assert first == small[:5]
    assert len(passes) < 1.8 * len(QUERIES)


def test_a_run_that_a_change_overtakes_keeps_its_stages(gallery, monkeypatch):
    expected, scored = list(gallery.classify(QUERIES)), Revision.candidates

    def overtaken(revision, *arguments):
        if revision.number == expected[0].revision and answers:
            raise Stale("as when a large gallery has changed")
        return scored(revision, *arguments)

    monkeypatch.setattr(Revision, "candidates", overtaken)
    stream, answers = gallery.classify(QUERIES), []
    first = next(stream)
    gallery.rename("9", "nine")
    answers.append(first)
    answers += stream
    assert [a.score for a in answers] == [a.score for a in expected]
    assert answers[-1].revision == first.revision + 1


def test_erasing_needs_no_weights(gallery, monkeypatch):
    def lacking(*_):
        raise MissingWeights("they are not here")

    monkeypatch.setattr(Embedder, "run", lambda _, items, **__: map(lacking, items))
    monkeypatch.setattr(cascade, "MOST_WORN", 10)
    gallery.tune(balanced=True)
    gallery.remove(example=1)  # another must take its place among the reduced copies
    assert gallery.info().classes["0"] == 4
    assert gallery.info().choice.going_on is None


def test_the_papers_scorers_have_none(gallery):
    assert gallery.tune(scorer="cosine").choice.going_on is None


def config_of(shares):
    return TunedConfig(FeatureSpec.of_views(SHAPE, shares), Settings(), shares, measured=True)


@pytest.mark.parametrize(
    ("shares", "stage"),
    [
        ({TOKEN: 0.8, COLOUR: 0.2}, FirstStage(Shape(140, 140), 2)),
        ({TOKEN: 0.6, COLOUR: 0.1, TEXT_VIEW: 0.3}, FirstStage(SHAPE, 2)),
        ({TOKEN: 0.25, TEXT_VIEW: 0.75}, None),
        ({TOKEN._replace(pooling="grid"): 0.8, TEXT_VIEW: 0.2}, None),
        ({COLOUR: 0.6, TEXT_VIEW: 0.4}, None),
    ],
)
def test_which_stage_is_tried(shares, stage):
    assert FirstStage.of(config_of(shares), EncoderSet("auto")) == stage


def made_up_cascade(noise):
    """The small encoder's view has that much noise, and at the smaller shape a little more."""
    random, rows = np.random.default_rng(0), np.arange(200)
    classes, spread = rows // 5, np.r_[[noise] * 384, [0.7] * 768]
    vectors = random.normal(size=(40, 1152))[classes] + spread * random.normal(size=(200, 1152))
    examples, fading = Examples(classes, vectors.astype("f4") / 34), random.normal(size=1152) / 30

    def copies(features, wanted):
        own, worn = examples[np.array([row for row, _ in wanted])], wanted[0][1] != -1
        moved = own.vectors + worn * fading + random.normal(size=own.vectors.shape) / 200
        width = 384 if features else 1152
        return WornCopies(rows[[r for r, _ in wanted]], replace(own, vectors=moved[:, :width]))

    outlook = Outlook(cross_validate(examples, rows % 5, Settings()), 0.5, 0.3, 0)
    fitter = CascadeFitter(config_of({TOKEN: 0.7, TEXT_VIEW: 0.3}), EncoderSet("auto"), copies)
    return fitter.fit(examples, rows % 5, Settings(), copies(None, [(r, 0) for r in rows]), outlook)


def test_negatives_get_their_share_of_the_reduced_copies():
    classes = np.r_[[-1] * 200, np.arange(300).repeat(3)]
    unworn, worn = (classes[[row for row, _ in each]] for each in cascade._wanted(classes))
    assert ((unworn < 0).sum(), len(set(unworn)), (worn < 0).sum()) == (60, 241, 0)


def test_a_stage_is_kept_only_where_it_knows_the_answers():
    assert made_up_cascade(noise=4) is None
    last = made_up_cascade(noise=0.7)
    assert (last.stage.shape, last.earlier.stage.shape) == (SHAPE, (140, 140))
    assert max(last.going_on, last.earlier.going_on) < 0.1


def test_two_stages_are_stored_whole(original):
    with reading(original) as database:
        fit = replace(state.fit(database), cascade=made_up_cascade(noise=0.7))
    stored = serialisation.load_fit(serialisation.dump_fit(fit))
    for ours, theirs in (
        (stored.cascade, fit.cascade),
        (stored.cascade.earlier, fit.cascade.earlier),
    ):
        assert (ours.stage, ours.exits, ours.scale) == (theirs.stage, theirs.exits, theirs.scale)
        assert ours.probe.cut == theirs.probe.cut
        np.testing.assert_array_equal(ours.whitening.effects, theirs.whitening.effects)
    assert stored.cascade.earlier.earlier is None


def test_one_image_loads_only_the_stages_that_it_needs(original, monkeypatch):
    loaded, network = set(), type(DEFAULT_VIT).network
    monkeypatch.setattr(
        type(DEFAULT_VIT), "network", lambda *given: loaded.add(given[1]) or network(*given)
    )
    counts = []
    for example in sorted(original.parent.glob("examples/*/*"))[::10]:
        loaded.clear()
        (answer,) = Gallery(original).classify(example)
        assert answer.label == example.parent.name
        counts.append(len(loaded))
    assert min(counts) == 1
    Gallery(original).prepare()
    assert len(loaded) == 2
