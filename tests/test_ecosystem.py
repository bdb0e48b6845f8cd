"""Temporary galleries, vectors, frames, notebooks and scikit-learn."""

import gc
import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drawn import KNOWN, NAMES, patch, plates, save
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from seenbefore import Gallery, ImageError
from seenbefore.sklearn import OpenSetClassifier

COLOURS = {
    "red": (200, 30, 30),
    "green": (30, 200, 30),
    "blue": (30, 30, 200),
    "odd": (9, 250, 250),
}


def tiles(names, seed=0):
    noise = np.random.default_rng(seed).normal(0, 9, (len(names), 16, 16, 3))
    return (noise + np.array([COLOURS[n] for n in names])[:, None, None]).clip(0, 255).astype("u1")


@pytest.fixture
def tiny(quick_original):
    return quick_original / "tiny.onnx"


@pytest.mark.parametrize("arguments", [(), (":memory:",)])
def test_a_temporary_gallery_travels_whole_and_leaves_nothing(
    arguments, tiny, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    gallery, names = Gallery(*arguments), ["red", "green"] * 3
    gallery.add(tiles(names), names, encoder=tiny)
    twin, folder = pickle.loads(pickle.dumps(gallery)), gallery.path.parent
    gallery.remove("green")
    assert set(twin.info().classes) == {"red", "green"} and not Gallery(*arguments).classes()
    answers = gallery.classify(tiles(["red"], seed=1))
    del gallery
    gc.collect()
    assert [answer.nearest for answer in answers] == ["red"]
    del answers
    gc.collect()
    assert not folder.exists() and not list(tmp_path.iterdir())


def test_vectors_are_those_that_choose_the_nearest_example(quick):
    queries = [patch(n) // 2 + patch(n + 50) // 2 for n in range(9)]
    cosines = quick.embed(queries).vectors @ quick.embed(map(patch, range(9))).vectors.T
    ids, labels = np.array([(e.id, e.label) for e in quick.examples()], object).T
    clean = [
        (a, row) for a, row in zip(quick.classify(queries), cosines, strict=True) if not a.worn
    ]
    assert len(clean) > 3
    for answer, row in clean:
        assert answer.example.id == ids[np.where(labels == answer.nearest, row, -2).argmax()]


def test_the_command_saves_vectors_that_tell_the_class(gallery, examples, cli, tmp_path):
    files = save([plates(design, 1)[0] for design in KNOWN], tmp_path / "new")
    (tmp_path / "new/bad.jpg").write_text("no image")
    assert "bad.jpg" in cli("embed", gallery.path, "new", "--output", "v.npz", expect=1).stderr
    saved, own = np.load(tmp_path / "v.npz"), gallery.embed(examples)
    assert saved["paths"].tolist() == [f"new/{file.name}" for file in files]
    assert np.allclose(np.linalg.norm(saved["vectors"], axis=1), 1, atol=1e-5)
    assert np.allclose(saved["vectors"][2], np.asarray(gallery.embed(files[2])), atol=1e-3)
    nearest = [own.paths[row] for row in (saved["vectors"] @ own.vectors.T).argmax(axis=1)]
    assert [Path(path).parent.name for path in nearest] == NAMES[:6]
    assert "name another" in cli("embed", gallery.path, "new", "-o", files[0], expect=1).stderr


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_predictions_go_into_a_frame(quick, library):
    def frame(images):
        return getattr(quick.classify(images, top=2), f"to_{library}")()

    images = [b"no image", patch(0), patch(4)]
    answers, made = list(quick.classify(images, top=2)), frame(images)
    assert list(made["score"])[1:] == [answer.score for answer in answers[1:]]
    assert made["label_2"][1] == answers[1].runners_up[0].label
    assert made["error"][0] == answers[0].error
    assert len(frame([])["label"]) == 0


def colours_shown(result):
    pixels = np.asarray(Image.open(io.BytesIO(result._repr_png_())), int).reshape(-1, 3)
    return {n for n, rgb in COLOURS.items() if (abs(pixels - rgb).sum(axis=1) < 30).sum() > 3000}


def test_a_notebook_shows_the_images_and_uses_up_no_answer(quick, tmp_path):
    answers = quick.classify(tiles(["red"] * 23 + ["green"] + ["blue"] * 6))
    assert colours_shown(answers) == colours_shown(answers) == {"red", "green"}
    assert [answer.index for answer in answers] == list(range(30))
    (file,) = save([Image.fromarray(tiles(["blue"])[0])], tmp_path / "in", ".png")
    answer = quick.classify_one(file)
    assert colours_shown(answer) == colours_shown(next(quick.classify(file))) == {"blue"}
    assert pickle.loads(pickle.dumps(answer)) == answer


def test_the_classifier_names_plates_and_rejects_others_after_pickling():
    model = OpenSetClassifier().fit(
        [image for design in range(3) for image in plates(design, 4, seed=0)],
        np.repeat(NAMES[:3], 4),
    )
    model, images = pickle.loads(pickle.dumps(model)), [plates(d, 1)[0] for d in (0, 1, 2, 20)]
    assert model.predict(images).tolist() == [*NAMES[:3], "unknown"]
    chances, scores = model.predict_proba(images), model.decision_function(images)
    assert np.allclose(chances.sum(axis=1), 1) and chances[:3].max(axis=1).min() > 0.9
    assert model.classes_[chances[:3].argmax(axis=1)].tolist() == NAMES[:3]
    assert np.allclose(scores.max(axis=1), model.score_samples(images))
    assert (scores.max(axis=1) > 0).tolist() == [True, True, True, False]


def test_the_classifier_works_with_scikit_learns_tools(tiny):
    names = ["red", "green", "blue"] * 6
    images, numbers = tiles(names), np.arange(18) % 3
    model = OpenSetClassifier(encoder=tiny, keep_known=0.99)
    mirrored = make_pipeline(FunctionTransformer(lambda X: X[:, :, ::-1]), model)
    assert cross_val_score(mirrored, images, numbers, cv=2).min() > 0.7
    two = numbers < 2
    assert cross_val_score(model, images[two], numbers[two], cv=2, scoring="roc_auc").min() == 1
    model.set_params(keep_known=None).fit(images, numbers)
    assert model.predict(tiles(["odd", "blue"])).tolist() == [-1, 2]
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        clone(model).predict(images)
    with pytest.raises(ImageError, match="image 2"):
        model.predict([images[0], b"no image"])
    with pytest.raises(ValueError, match="18 images, and y 2 labels"):
        model.fit(images, [1, 2])


def test_images_with_the_unknown_label_are_negatives_and_have_a_column(tiny, tmp_path):
    names = ["red", "green", "odd"] * 5
    files = save(list(map(Image.fromarray, tiles(names))), tmp_path / "in", ".png")
    model = OpenSetClassifier(encoder=tiny, unknown_label="odd")
    model.fit(pd.DataFrame({"file": files}), pd.Series(names))
    assert model.gallery_.info().strangers == 5
    chances = model.predict_proba(tiles(["red", "odd"], seed=1))
    assert model.classes_[chances.argmax(axis=1)].tolist() == ["red", "odd"]
