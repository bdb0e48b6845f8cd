import re
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from drawn import plates, save
from PIL import Image, ImageDraw

import seenbefore
from seenbefore import Gallery, SeenBeforeError
from seenbefore.arrays import unit
from seenbefore.encoders.custom import CustomEncoder
from seenbefore.encoders.runtime.cpu import Network
from seenbefore.encoders.spec import Shape, View
from seenbefore.progress import silent
from seenbefore.synthetic import write_plates
from seenbefore.train_options import Options
from seenbefore.training import export
from seenbefore.training.dataset import Split
from seenbefore.training.loop import Objective, Trainer
from seenbefore.training.recipes import Task, learn
from seenbefore.training.sources import folder_dataset

CLASSES = 8
TINY = {"recipe": "resnet", "size": (32, 32), "epochs": 4}


def stripes(label, count, seed):
    """Grey stripes whose direction is the class. Light and phase vary, so raw pixels fail."""
    random, (y, x) = np.random.default_rng([label, seed]), np.mgrid[:64, :64]
    turn = np.pi * label / CLASSES
    for _ in range(count):
        wave = np.sin((x * np.cos(turn) + y * np.sin(turn)) / 2 + random.uniform(0, 2 * np.pi))
        grey = random.uniform(70, 180) + 25 * wave + random.normal(0, 20, wave.shape)
        yield Image.fromarray(grey.clip(0, 255).astype(np.uint8)).convert("RGB")


@pytest.fixture(scope="module")
def striped(tmp_path_factory):
    root = tmp_path_factory.mktemp("striped")
    for label in range(CLASSES):
        save(list(stripes(label, 10, 0)), root / "train" / f"c{label}", ".png")
        save(list(stripes(label, 6, 1)), root / "test" / f"c{label}", ".png")
    groups = "".join(f"c{label},{'flat' if label < 4 else 'steep'}\n" for label in range(CLASSES))
    (root / "train" / "groups.csv").write_text(f"class,group\n{groups}")
    return root


@pytest.fixture
def exported(monkeypatch):
    """The torch networks behind the files that are written."""
    learnt, write = [], export.write_encoder
    monkeypatch.setattr(export, "write_encoder", lambda *a: (learnt.append(a[0]), write(*a)))
    return learnt


def accuracy(gallery, folder):
    answers = list(gallery.classify(folder))
    return np.mean([answer.path.split("/")[-2] == answer.nearest for answer in answers])


def gallery_with(trained, examples, tmp_path):
    gallery = Gallery(tmp_path / "new.gallery")
    gallery.add(examples, encoder=trained.path)
    return gallery


def assert_agrees_with_torch(learnt, path):
    pixels = np.array(plates(0, 1)[0].resize(learnt.shape[::-1]))
    with torch.no_grad():
        wanted = learnt.net.outputs(torch.from_numpy(pixels)[None])
    encoder = CustomEncoder.read(path)
    outputs = {view.output for view in encoder.views}
    as_written = Network.compile(path.read_bytes(), exact=True)(pixels)
    in_a_gallery = encoder.network(learnt.shape, outputs)(pixels)
    assert outputs == {View("", *view).output for view in learnt.net.views}
    for name in outputs:
        exact = unit(wanted[name].numpy().ravel())
        assert unit(as_written[name].ravel()) @ exact > 0.999
        assert unit(in_a_gallery[name].ravel()) @ exact > 0.97


@pytest.mark.parametrize(
    "options",
    [
        {"recipe": "vgg", "loss": "softmax", "embedding_size": 16},
        {"loss": "arcface", "margin": 0.3, "scale": "auto", "group_head": True},
        {"loss": "cosface", "colour": True},
        {"loss": "sphereface", "epochs": 8},
        {"loss": "triplet", "size": (40, 32), "epochs": 8},
        {"loss": "autoencoder", "epochs": 24, "learning_rate": 3e-3},
    ],
    ids=lambda options: options["loss"],
)
def test_each_thesis_loss_learns_a_tiny_task(striped, tmp_path, exported, options):
    path = tmp_path / "net.onnx"
    trained = seenbefore.train(striped / "train", path, **TINY | {"hold_out": 0} | options)
    gallery = gallery_with(trained, striped / "train", tmp_path)
    gallery.tune(scorer="cosine")
    assert accuracy(gallery, striped / "test") > 0.7
    assert_agrees_with_torch(exported[0], path)


def test_without_learning_the_tiny_task_is_not_solved(striped, tmp_path):
    options = TINY | {"epochs": 1, "learning_rate": 1e-9, "hold_out": 0}
    trained = seenbefore.train(striped / "train", tmp_path / "net.onnx", **options)
    gallery = gallery_with(trained, striped / "train", tmp_path)
    gallery.tune(scorer="cosine")
    assert accuracy(gallery, striped / "test") < 0.45


def test_a_trained_encoder_knows_classes_that_it_never_saw_and_needs_no_torch(
    striped, tmp_path, cli
):
    done = cli("train", striped / "train", "--recipe", "resnet", "--size", "32x32", "--epochs", 8)
    assert "Wrote train.onnx" in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["train.onnx", "train.toml"]
    trained_on = tomllib.loads((tmp_path / "train.toml").read_text())["trained_on"]
    assert len(trained_on) == CLASSES - 2

    (tmp_path / "torch.py").write_text("raise ImportError")  # first on the path
    cli("add", "g", striped / "train", "--encoder", "train.onnx")
    evaluation = Gallery(tmp_path / "g").evaluate(striped / "test")
    assert evaluation.trained == trained_on
    assert evaluation.naming["added among all"].accuracy.value > 0.7
    # Only what training did not see may stand in for new images.
    assumes = Gallery(tmp_path / "g").info().expected.assumes
    # How many of those count as near-copies varies with the CPU that trained it.
    assert CLASSES <= int(re.search(r"(\d+) examples held out", assumes)[1]) <= 36  # of 80


def with_meta_classifier(tmp_path, exported, **options):
    for design in range(4):
        save(plates(design, 8, seed=0), tmp_path / "train" / f"d{design}")
    path = tmp_path / "meta.onnx"
    trained = seenbefore.train(tmp_path / "train", path, size=(64, 32), hold_out=0, **options)
    assert_agrees_with_torch(exported[0], path)
    sets = np.random.default_rng(0).random((16, 6, 1280), np.float32)
    logits = CustomEncoder.read(path).training.head(sets)
    assert logits == pytest.approx(exported[0].head.settings.head(sets), abs=1e-3)
    gallery = gallery_with(trained, tmp_path / "train", tmp_path)
    assert gallery.info().choice.scorer == "meta"
    return gallery


def test_the_joint_recipe_writes_an_encoder_with_its_meta_classifier(tmp_path, exported):
    gallery = with_meta_classifier(tmp_path, exported, recipe="meta-joint", epochs=1)
    assert np.isfinite(gallery.classify_one(plates(0, 1)[0]).score)


def test_the_meta_classifier_learns_and_takes_new_classes(tmp_path, exported):
    gallery = with_meta_classifier(tmp_path, exported, recipe="meta", epochs=5)
    queries = [image for design in range(4) for image in plates(design, 10)]
    answers = list(gallery.classify(queries, top=2))
    assert np.mean([a.nearest == f"d{n // 10}" for n, a in enumerate(answers)]) >= 0.75
    assert np.mean([a.score - a.runners_up[0].score for a in answers]) > 0.5  # in logits
    few = plates(9, 2)
    gallery.add(few, "few")
    assert gallery.classify_one(few[0]).nearest == "few"
    gallery.remove("few")
    assert gallery.classify_one(few[0]).nearest != "few"


def test_the_meta_scorer_needs_its_encoder(gallery):
    with pytest.raises(SeenBeforeError, match="train --recipe meta"):
        gallery.tune(scorer="meta")


def test_the_default_recipe_switches_a_gallery_that_it_improves(tmp_path, exported):
    write_plates(tmp_path / "set", classes=12, unknown=0, train=6, test=3, family_size=2)
    weak = seenbefore.train(tmp_path / "set/test", tmp_path / "weak.onnx", **TINY | {"epochs": 1})
    gallery = gallery_with(weak, tmp_path / "set/train", tmp_path)
    trained = gallery.train(epochs=1)
    assert trained.switched and trained.verdict.after > trained.verdict.before
    assert gallery.info().choice.encoder == "new.onnx"
    assert_agrees_with_torch(exported[1], tmp_path / "new.onnx")

    (tmp_path / "new.onnx").unlink()  # the gallery carries what it needs
    assert accuracy(Gallery(gallery.path), tmp_path / "set/test") > 0.9
    assert gallery.path.stat().st_size < 45e6
    assert gallery.tune(encoder="auto", fast=True).choice.encoder == "auto"


def test_adapting_lowers_the_error_on_a_task_that_frozen_weights_find_hard(tmp_path):
    write_plates(tmp_path / "set", classes=12, unknown=0, train=10, test=0, family_size=2)
    data = folder_dataset(tmp_path / "set/train", None, silent)
    task = Task(data, Split.of(data.labels, data.folds, 0.2, 0), Shape(56, 112), layouts=False)

    def validation_score(name, **options):
        run = Trainer(torch.device("cpu"), 0, tmp_path, silent, name)
        return learn(task, Options(**options), run).outcome.validation_score

    frozen = validation_score("frozen", epochs=1, learning_rate=1e-9)
    assert 1 - validation_score("adapted", epochs=4, learning_rate=2e-4) < 0.75 * (1 - frozen)


def test_a_gallery_keeps_its_encoder_unless_the_new_one_is_better(gallery, cli, tmp_path):
    before = gallery.path.read_bytes()
    done = cli("train", gallery.path, "--recipe", "vgg", "--size", "32x32", "--epochs", 1)
    assert "the gallery is unchanged" in done.stderr
    assert gallery.path.read_bytes() == before
    assert gallery.tune(encoder=tmp_path / "plates.onnx").choice.encoder == "plates.onnx"


def weights(trained):
    return CustomEncoder.read(Path(trained.path)).training.weights


def test_an_interrupted_run_goes_on_to_the_same_weights(striped, tmp_path):
    def interrupt(stage, done, total):
        if stage == "Training" and done == 25:
            raise KeyboardInterrupt

    steps, path = [], tmp_path / "resumed.onnx"
    with pytest.raises(KeyboardInterrupt):
        seenbefore.train(striped / "train", path, progress=interrupt, **TINY)
    assert not path.exists()
    resumed = seenbefore.train(striped / "train", path, progress=lambda *a: steps.append(a), **TINY)
    assert min(done for stage, done, _ in steps if stage == "Training") == 20
    whole = seenbefore.train(striped / "train", tmp_path / "whole.onnx", **TINY)
    np.testing.assert_equal(weights(resumed), weights(whole))
    assert not list(tmp_path.glob("*.checkpoints"))


def test_runs_with_one_output_name_keep_out_of_each_others_way(striped, tmp_path, monkeypatch):
    def interrupt(stage, done, total):
        if stage == "Training" and done == 25:
            with pytest.raises(SeenBeforeError, match="running already"):
                seenbefore.train(striped / "train", **TINY)
            raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        seenbefore.train(striped / "train", progress=interrupt, **TINY)
    other, steps = seenbefore.train(striped / "train", **TINY | {"epochs": 1}), []
    resumed = seenbefore.train(striped / "train", progress=lambda *a: steps.append(a), **TINY)
    assert (other.path, resumed.path) == ("train.onnx", "train-2.onnx")
    assert min(done for stage, done, _ in steps if stage == "Training") == 20
    assert not list(tmp_path.glob("*.checkpoints"))


def test_it_stops_once_nothing_is_gained(tmp_path):
    class Overshooting(Objective):
        steps = 1

        def __init__(self):
            super().__init__()
            self.place = torch.nn.Parameter(torch.zeros(()))

        def optimiser(self):
            return torch.optim.SGD(self.parameters(), 1)

        def losses(self, random):
            yield -self.place

        def validation_score(self):
            return -abs(self.place.item() - 2)

    objective = Overshooting()
    outcome = Trainer(torch.device("cpu"), 0, tmp_path, silent).fit(objective, 12)
    assert outcome.epochs == 6
    assert objective.place.item() == pytest.approx(2, abs=0.05)


def test_search_varies_only_what_was_left_open_and_keeps_the_best(striped, tmp_path, monkeypatch):
    trials = []

    def recorded(task, options, run):
        learnt = learn(task, options, run)
        trials.append((learnt.outcome.validation_score, options))
        return learnt

    monkeypatch.setattr("seenbefore.training.search.learn", recorded)
    options = TINY | {"epochs": 1, "learning_rate": 2e-3}
    found = seenbefore.train(striped / "train", tmp_path / "found.onnx", search=5, **options)
    merits, tried = zip(*trials, strict=True)
    assert len(set(merits)) > 1 and {each["learning_rate"] for each in tried} == {2e-3}
    for name in ("margin", "scale", "embedding_size"):
        assert tried[0][name] == Options(**options)[name]
        assert len({each[name] for each in tried}) > 3
        assert found.options[name] == tried[np.argmax(merits)][name]


def test_masked_boxes_are_not_learnt_from(tmp_path):
    """The class shows only inside the box, which is given in the pixels of a large original."""
    rows = ["Left;Top;Right;Bottom;File"]
    for label in range(4):
        for part, seed in (("train", 0), ("test", 1)):
            images = [image.resize((512, 512)) for image in stripes(0, 8, 10 * label + seed)]
            for image in images:
                ImageDraw.Draw(image).rectangle((300, 60, 420, 180), fill=(85 * label,) * 3)
            paths = save(images, tmp_path / part / f"c{label}")
            rows += [f"260;20;460;220;{path.relative_to(tmp_path)}" for path in paths]
    (tmp_path / "boxes.csv").write_text("\n".join(rows))
    gallery = Gallery(tmp_path / "g.gallery")
    options = TINY | {"epochs": 3, "loss": "softmax", "hold_out": 0}
    plain = seenbefore.train(tmp_path / "train", tmp_path / "plain.onnx", **options)
    gallery.add(tmp_path / "train", encoder=plain.path)
    sharp = gallery.evaluate(tmp_path / "test").geometry["trained"].grr
    masked = gallery.train(boxes=tmp_path / "boxes.csv", mask=1, **options)
    gallery.tune(encoder=masked.path)
    assert gallery.evaluate(tmp_path / "test").geometry["trained"].grr < sharp / 1.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "alexnet"}, "there is no recipe 'alexnet'"),
        ({"recipe": "vgg", "loss": "softmax", "margin": 0}, "margin does not apply"),
        ({"embedding_size": 64}, "does not apply to the recipe adapt"),
        ({"recipe": "resnet", "margin": 28.6}, "margin must be a number from 0 to 1.5"),
        ({"mask": 0.5}, "without a file of boxes"),
        ({"search": 3, "hold_out": 0}, "holds nothing out"),
        ({"output": "model.pt"}, "name a .onnx file"),
    ],
)
def test_wrong_options_are_explained(gallery, options, message):
    with pytest.raises(SeenBeforeError, match=message):
        gallery.train(**options)


def test_bad_sources_are_explained_and_nothing_is_overwritten(examples, tmp_path, cli):
    shutil.copytree(next(p for p in examples.iterdir() if p.is_dir()), tmp_path / "one" / "a")
    assert "at least 4 classes" in cli("train", "one", expect=1).stderr
    assert "no gallery or folder" in cli("train", "missing", expect=1).stderr
    assert "WIDTHxHEIGHT" in cli("train", examples, "--size", "big", expect=2).stderr
    (tmp_path / "mine.toml").write_text("precious")
    assert "mine.toml already exists" in cli("train", examples, "-o", "mine.onnx", expect=1).stderr
    (tmp_path / "boxes.csv").write_text("path,left,top,right,bottom\n0.jpg,1,2,x,4\n")
    assert "line 2" in cli("train", examples, "--boxes", "boxes.csv", expect=1).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["boxes.csv", "mine.toml", "one"]


def test_without_the_extra_the_message_gives_the_install_command(gallery, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(SeenBeforeError, match=r"pip install '\.\[train\]'"):
        gallery.train()
