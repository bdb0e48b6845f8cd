import base64
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from drawn import NAMES, plates, save, swatches
from PIL import Image
from tiny_onnx import pooling_model

from seenbefore import Gallery, SeenBeforeError, extras


@pytest.fixture(scope="module")
def test_folder(tmp_path_factory):
    """Six known classes and three unknown ones, with a mistake of each kind planted."""
    folder = tmp_path_factory.mktemp("test")
    for design in range(9):
        save(plates(design, 4), folder / NAMES[design])
    save(plates(1, 2, seed=5), folder / NAMES[0] / "mislabelled")
    save(plates(2, 1, seed=5), folder / NAMES[8] / "mislabelled")
    save([Image.new("RGB", (320, 160))], folder / NAMES[3] / "dark")
    return folder


def test_the_figures_are_those_of_classify(gallery, test_folder):
    before = gallery.path.read_bytes()
    evaluation, answers = gallery.evaluate(test_folder), list(gallery.classify(test_folder))
    truths = [Path(a.path).relative_to(test_folder).parts[0] for a in answers]
    known = [(a, truth) for a, truth in zip(answers, truths, strict=True) if truth in NAMES[:6]]
    unknown = [a for a, truth in zip(answers, truths, strict=True) if truth not in NAMES[:6]]
    expected = {
        "accuracy": [a.nearest == truth for a, truth in known],
        "known accepted": [a.label is not None for a, _ in known],
        "unknown rejected": [a.label is None for a in unknown],
        "OSCR": [a.nearest == truth and a.score > u.score for a, truth in known for u in unknown],
    }
    for name, hits in expected.items():
        estimate = evaluation.headline[name]
        assert estimate.low <= estimate.value == pytest.approx(np.mean(hits))
    assert gallery.path.read_bytes() == before


def test_planted_mistakes_come_first(gallery, test_folder):
    evaluation = gallery.evaluate(test_folder)
    confused, accepted, rejected = (cases[0] for cases in vars(evaluation.mistakes).values())
    assert (confused.query.label, confused.example.label, confused.times) == (*NAMES[:2], 2)
    assert (accepted.query.label, accepted.example.label) == (NAMES[8], NAMES[2])
    assert "dark" in rejected.query.name
    assert evaluation.classes[0].label == NAMES[0]
    assert list(evaluation.learning_curve) == [1, 2, 3, 5]
    assert f"most of the others is {NAMES[2]!r} (1 image)" in str(evaluation)


def test_the_summary_tells_only_of_answers_that_were_given(gallery, test_folder):
    gallery.tune(threshold=max(each.score for each in gallery.classify(test_folder)) + 0.01)
    evaluation = gallery.evaluate(test_folder)
    assert "0% were named right, 0% wrongly, and 100% were called unknown" in str(evaluation)
    assert f"accuracy of {evaluation.headline['accuracy'].value:.1%} also" in str(evaluation)
    assert "mix-up" not in str(evaluation) and "accepted" not in str(evaluation)
    assert evaluation.mistakes.confused == []


def test_following_the_advice_gives_what_it_promises(swatch_gallery, cli, tmp_path):
    for kind, name in enumerate([*swatch_gallery.info().classes, "a", "b", "c"]):
        save(swatches(kind, 6), tmp_path / "test" / name)
    swatch_gallery.tune(threshold=2)
    better = swatch_gallery.evaluate(tmp_path / "test").better_threshold
    assert better.command in cli("evaluate", swatch_gallery.path, "test").stdout
    cli(*shlex.split(better.command)[1:])
    after = swatch_gallery.evaluate(tmp_path / "test")
    assert after.rejection.known_accepted.value == better.known_accepted > 0.9
    assert after.rejection.unknown_rejected.value == better.unknown_rejected > 0.9
    assert after.better_threshold is None and swatch_gallery.evaluate().better_threshold is None


def test_the_report_can_be_read_on_a_phone(swatch_gallery, browser, tmp_path):
    swatch_gallery.add({f"a rather long name, number {n}": swatches(n, 3) for n in range(10, 40)})
    swatch_gallery.evaluate(compare="cosine").write_report(tmp_path / "report.html")
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    overflow = "all => all.map(each => each.scrollWidth - each.clientWidth)"
    assert set(page.locator("html, table").evaluate_all(overflow)) == {0}
    charts = "all => all.map(each => [each.currentSrc, each.width / each.naturalWidth])"
    for address, scale in page.locator("img[src^='data:image/svg']").evaluate_all(charts):
        drawing = base64.b64decode(address.partition(",")[2]).decode()
        points = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", drawing)))
        assert points * 4 / 3 * scale >= 8


def test_duplicates_and_broken_files_are_left_out(gallery, examples, test_folder, tmp_path):
    folder = shutil.copytree(test_folder, tmp_path / "test")
    shutil.copy(examples / NAMES[0] / "0.jpg", folder / NAMES[0] / "same.jpg")
    Image.open(examples / NAMES[1] / "1.jpg").resize((300, 150)).save(folder / NAMES[1] / "r.jpg")
    (folder / NAMES[0] / "broken.jpg").write_text("x")
    save(plates(0, 1), folder)
    evaluation = gallery.evaluate(folder)
    assert list(evaluation.duplicates.values()) == sorted(
        [f"{NAMES[0]}/0.jpg", f"{NAMES[1]}/1.jpg"]
    )
    assert {Path(path).name for path in evaluation.failed} == {"broken.jpg", "0.jpg"}
    assert evaluation.headline == gallery.evaluate(test_folder).headline


def test_cross_validation_never_shows_a_query_its_own_image(gallery):
    gallery.add(plates(20, 1), NAMES[0])
    evaluation = gallery.evaluate()
    assert (evaluation.rejection.known, evaluation.rejection.unknown) == (31, 31)
    worst = evaluation.mistakes.false_rejects[0]
    assert worst.query.name == f"{NAMES[0]}/#31" != worst.example.name
    assert all(m.query.label != m.example.label for m in evaluation.mistakes.false_accepts)


@pytest.mark.parametrize(
    ("classes", "each", "tested", "present", "why"),
    [
        (3, 3, [], [], "no new images"),
        (3, 3, [0, 1], ["accuracy", "mean accuracy", "known accepted"], "Every test class"),
        (3, 3, [8], ["unknown rejected"], "No test class"),
        (1, 4, None, ["accuracy", "mean accuracy", "known accepted"], "No class can be hidden"),
        (3, 1, None, ["unknown rejected"], "second, different example"),
        (1, 1, None, [], "With one class"),
    ],
)
def test_it_gives_what_it_can_and_says_why_not_more(tmp_path, classes, each, tested, present, why):
    (tmp_path / "test").mkdir()
    for design in range(classes):
        save(plates(design, each, seed=0), tmp_path / "in" / NAMES[design])
    for design in tested or ():
        save(plates(design, 1), tmp_path / "test" / NAMES[design])
    gallery = Gallery(tmp_path / "g")
    gallery.add(tmp_path / "in")
    folder = None if tested is None else tmp_path / "test"
    evaluation = gallery.evaluate(folder, compare=["cosine:confidence", "gaussian-full"])
    evaluation.write_report(tmp_path / "r.html")
    assert list(evaluation.headline) == present
    assert why in (tmp_path / "r.html").read_text()
    assert len(json.loads(evaluation.to_json())["geometry"]["all"]["centre_norms"]) == classes


def test_trained_and_added_classes_are_kept_apart(examples, test_folder, tmp_path):
    (tmp_path / "m.toml").write_text(f"size = [16, 32]\ntrained_on = {[*NAMES[:4], 'gone']}")
    gallery = Gallery(tmp_path / "g")
    gallery.add(examples, encoder=pooling_model(tmp_path / "m.onnx"))
    evaluation = gallery.evaluate(test_folder)
    sizes = {name: naming.queries for name, naming in evaluation.naming.items()}
    assert sizes == {"all": 27, "trained": 19, "added": 8, "added among all": 8}
    assert {name: g.classes for name, g in evaluation.geometry.items()} == {
        "trained": 4,
        "added": 2,
    }
    evaluation.write_report(tmp_path / "r.html")
    assert "added among all" in (tmp_path / "r.html").read_text()
    gallery.rename(NAMES[0], "renamed")
    gallery.tune()
    assert set(gallery.evaluate().trained) == {"renamed", *NAMES[1:4]}


def test_comparing_equals_evaluating_each(gallery, test_folder, tmp_path):
    gallery.backup(tmp_path / "other")
    other = Gallery(tmp_path / "other")
    other.tune(scorer="gaussian-full")
    ours, scorer, rival = gallery.evaluate(
        test_folder, compare=["gaussian-full", other.path]
    ).comparison
    assert ours.answers is None
    assert scorer.oscr == rival.oscr == other.evaluate(test_folder).headline["OSCR"].value
    assert (scorer.balanced_accuracy, scorer.answers) == (rival.balanced_accuracy, rival.answers)
    for compare, message in ((other.path, "test folder"), ("svm", "neither")):
        with pytest.raises(SeenBeforeError, match=message):
            gallery.evaluate(compare=compare)


def test_the_command_and_its_report(cli, gallery, test_folder, tmp_path):
    folder, name = shutil.copytree(test_folder, tmp_path / "test"), "<script>$狐_{$ & co"
    gallery.rename(NAMES[0], name)
    (folder / NAMES[0]).rename(folder / name)
    done = cli(
        "evaluate",
        gallery.path,
        "test",
        "--report",
        "r.html",
        "--json",
        "r.json",
        "--compare",
        "cosine",
    )
    assert "OSCR" in done.stdout
    assert "Warning" not in done.stderr
    assert json.loads((tmp_path / "r.json").read_text())["classes"][0]["label"] == name
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;$狐" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert (
        json.loads(cli("evaluate", gallery.path, "--format", "json").stdout)["test_folder"] is None
    )


def test_it_points_out_what_is_wrong_with_a_test_folder(gallery, cli, examples, tmp_path):
    save(plates(1, 2), tmp_path / "test" / NAMES[1].upper().replace("-", "_"))
    save([plate.rotate(180) for plate in plates(0, 8)], tmp_path / "test" / NAMES[0])
    notes = " ".join(gallery.evaluate(tmp_path / "test").notes)
    assert f"if it is {NAMES[1]!r}, rename" in notes and "taken differently" in notes
    with pytest.raises(SeenBeforeError, match="put it in a subfolder"):
        gallery.evaluate(tmp_path / "test" / NAMES[0])
    assert "no new images" in cli("evaluate", gallery.path, examples, expect=1).stdout


def test_a_report_never_replaces_the_gallery(cli, gallery):
    before = gallery.path.read_bytes()
    assert "not a .html" in cli("evaluate", gallery.path, "--report", gallery.path, expect=1).stderr
    assert gallery.path.read_bytes() == before


def test_a_missing_extra_names_its_install_command(gallery, tmp_path, monkeypatch):
    monkeypatch.setitem(extras.MODULES, "report", ("not_installed",))
    with pytest.raises(SeenBeforeError, match=r"pip install '\.\[report\]'"):
        gallery.evaluate().write_report(tmp_path / "r.html")
