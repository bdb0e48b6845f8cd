"""Names and descriptions, with the real towers. Galleries are shared, since each takes a while."""

import json
import os
import shutil
from dataclasses import replace
from itertools import product

import pytest
from damage import flip
from drawn import FLOWER, TEMPLE, figures, labels, objects, patch, plates, save
from PIL import Image
from served import served
from tiny_onnx import pooling_model

import seenbefore
from seenbefore import Gallery, SeenBeforeError, priors
from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.registry import BUILT_IN, DEFAULT_VIT

SHOWN = [" ".join(n) for n in product(["red", "blue"], ["circle", "square", "triangle"])]
WORDS = {"temple": "a Chinese temple on a hill", "flower": "an orange dahlia flower"}
PLATE = plates(0, 1)[0]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    Gallery(folder / "words").add(descriptions=WORDS)
    for name in SHOWN:
        save(figures(name, 2, seed=0), folder / "examples" / name)
    Gallery(folder / "mixed").add(folder / "examples", descriptions=WORDS)
    return folder


@pytest.fixture
def words(originals, tmp_path):
    return Gallery(shutil.copy(originals / "words", tmp_path))


@pytest.fixture
def mixed(originals, tmp_path):
    return Gallery(shutil.copy(originals / "mixed", tmp_path))


def weights_folder(folder, gallery, lacking):
    """Links to the weights that the gallery needs, less those that are `lacking`."""
    for file in set(seenbefore.download(gallery.path)):
        name = next(n for n in ("siglip2", "dinov2", "efficientnet") if n in str(file))
        name = {"siglip2": "siglip2-base", "dinov2": "dinov2-small"}.get(name, "efficientnet-b0")
        if not any(part in f"{name}/{file.name}" for part in lacking):
            (folder / name).mkdir(parents=True, exist_ok=True)
            (folder / name / file.name).symlink_to(file)
    return os.environ | {"SEENBEFORE_WEIGHTS": str(folder)}


def test_descriptions_alone_make_a_gallery(words):
    assert labels(words, [TEMPLE, FLOWER, PLATE, Image.new("RGB", (99, 99))]) == [
        *WORDS,
        None,
        None,
    ]
    held, answer = words.info(), words.classify_one(FLOWER, top=2)
    assert (held.classes, held.descriptions) == ({"flower": 0, "temple": 0}, WORDS)
    assert answer.to_dict()["example"] is None and answer.runners_up[0].label == "temple"
    assert answer.probability > 0.5 and "rough guesses" in held.expected.assumes
    assert words.tune(keep_known=0.99).threshold < held.threshold
    assert words.tune().choice == held.choice
    assert words.audit() == []


def test_described_classes_mix_with_ordinary_ones(mixed):
    queries = [TEMPLE, FLOWER, *(figures(name, 1)[0] for name in SHOWN)]
    assert [answer.nearest for answer in mixed.classify(queries)] == [*WORDS, *SHOWN]
    assert labels(mixed, [TEMPLE, FLOWER, PLATE]) == [*WORDS, None]
    found = mixed.discover([FLOWER, *plates(0, 4)])
    assert (found.rows[0].label, found.rows[0].cluster) == ("flower", None)
    assert all(set(finding.labels) <= set(SHOWN) for finding in mixed.audit())


def test_a_large_gallery_answers_alike(mixed, monkeypatch):
    queries = [TEMPLE, figures(SHOWN[0], 1)[0]]
    small, named = list(mixed.classify(queries)), mixed.info().counted_names
    monkeypatch.setattr(priors, "LARGE_GALLERY", 5)
    monkeypatch.setattr(priors, "MANY_CLASSES", 3)
    mixed.tune(balanced=True)
    assert mixed.info().counted_names == named
    for before, after in zip(small, mixed.classify(queries), strict=True):
        assert (after.label, after.score) == (before.label, pytest.approx(before.score, abs=0.02))


def test_a_name_counts_until_it_is_wrong_and_in_any_language(mixed):
    assert mixed.info().counted_names == {name: name for name in SHOWN}
    assert "names of 6 of 6 classes" in mixed.info().choice.description
    query = figures("red circle", 1)[0]
    named = mixed.classify_one(query).score
    mixed.rename("red circle", "c017")
    mixed.rename("blue square", "carré bleu")
    mixed.rename("blue triangle", "Bella")
    assert mixed.info().counted_names.keys() == {*SHOWN[1:4], "carré bleu"}
    assert mixed.classify_one(query).score != named
    mixed.add(label="c017", describe="ein roter Kreis")
    assert mixed.info().counted_names["c017"] == "ein roter kreis"
    for _ in range(4):
        mixed.undo()
    assert mixed.classify_one(query).score == named


def test_explain_says_what_words_did(mixed, words):
    assert "The name, read as 'red circle'" in mixed.explain(figures(SHOWN[0], 1)[0]).note
    found = words.explain(FLOWER, against="temple")
    assert found.note == f"'flower' has no example; it was matched as {WORDS['flower']!r}."
    assert found.examples == [] and {heat.kind for heat in found.maps} == {"support"}
    assert mixed.explain(figures(SHOWN[0], 1)[0], method="grad-cam").maps[0].values.any()
    for needs_examples in (mixed.explain_class, mixed.visualise):
        with pytest.raises(SeenBeforeError, match="only a description"):
            needs_examples("flower")


def test_evaluate_counts_described_classes(mixed, words, tmp_path):
    for name, image in {"flower": FLOWER, "temple": TEMPLE}.items():
        save([Image.fromarray(image)], tmp_path / "test" / name)
    save([PLATE], tmp_path / "test" / "plate")
    save(figures(SHOWN[0], 1), tmp_path / "test" / SHOWN[0])
    for gallery, known in ((words, 2), (mixed, 3)):
        found = gallery.evaluate(tmp_path / "test")
        assert (found.rejection.known, found.headline["accuracy"].value) == (known, 1)
    words.evaluate(tmp_path / "test").write_report(tmp_path / "report.html")
    assert any("leaves out 2 classes" in note for note in mixed.evaluate().notes)
    with pytest.raises(SeenBeforeError, match="needs a test folder"):
        words.evaluate()


def test_a_description_of_no_class_is_a_negative(words):
    words.add(label="plant", describe="a flower")
    words.remove("flower")
    assert labels(words, [FLOWER, TEMPLE]) == ["plant", "temple"]
    assert words.add(unknown=True, describe=WORDS["flower"]).described_unknown == 1
    assert labels(words, [FLOWER, TEMPLE]) == [None, "temple"]
    words.undo()
    assert labels(words, [FLOWER]) == ["plant"]
    words.add(unknown=True, descriptions=["xylophone"])
    assert words.info().unknown_descriptions == ["xylophone"]
    words.remove(unknown=True)
    words.remove("temple")
    assert not any(gone in words.path.read_bytes() for gone in (b"xylophone", b"emple"))


def test_a_description_of_no_class_holds_down_classes_with_examples(mixed):
    near, far = figures("green circle", 1)[0], figures(SHOWN[1], 1)[0]
    before = [answer.score for answer in mixed.classify([near, far])]
    mixed.add(unknown=True, describe="a green circle")
    lowered, kept = mixed.classify([near, far])
    assert lowered.label is None and lowered.score <= before[0] and kept.score == before[1]


def test_described_classes_can_be_edited_and_exported(words, tmp_path):
    before = words.classes()
    words.add(descriptions=["pagoda"], group="buildings")
    words.rename("pagoda", "=shrine")
    words.merge("=shrine", into="temple")
    assert words.classes()[1].description == f"{WORDS['temple']}; =shrine"
    words.undo()
    words.add(unknown=True, describe="fog")
    words.export(tmp_path / "out")
    copy = Gallery(tmp_path / "copy")
    copy.add(descriptions=tmp_path / "out/descriptions.csv", groups=tmp_path / "out/groups.csv")
    copy.add(unknown=True, descriptions=tmp_path / "out/.unknown/descriptions.csv")
    assert (copy.classes(), copy.info().unknown_descriptions) == (words.classes(), ["fog"])
    for _ in range(3):
        words.undo()
    assert words.classes() == before


def test_any_encoder_takes_descriptions_and_erasing_never_needs_one(tmp_path):
    gallery, tiny = Gallery(tmp_path / "g"), pooling_model(tmp_path / "tiny.onnx", size=(16, 16))
    gallery.add([patch(0)], "noise", describe="coloured noise", encoder=tiny)
    gallery.add([patch(1)], "static", describe="static")
    assert "cannot read descriptions" in " ".join(gallery.info().advice)
    gallery.tune(threshold=0.3)
    with pytest.raises(SeenBeforeError, match="tune --balanced"):
        gallery.add(label="temple", describe=WORDS["temple"])
    gallery.move(2, "noise")
    assert gallery.info().classes == {"noise": 2}
    gallery.undo()
    gallery.remove(example=1)
    assert gallery.info().descriptions == {"static": "static"}
    gallery.remove(description="static")
    assert (gallery.info().classes, gallery.info().descriptions) == ({"static": 1}, {})


def test_examples_come_and_go_beside_descriptions(words):
    before = words.info()
    for options in ({"scorer": "cosine"}, {"any_orientation": True}):
        with pytest.raises(SeenBeforeError, match="need examples"):
            words.tune(**options)
    assert [row.label for row in words.discover([FLOWER, PLATE]).rows] == ["flower", None]
    assert words.remove("flower", provisional=True) == 0
    assert words.add([FLOWER], "flower").tuned
    assert words.classify_one(FLOWER).example and labels(words, [TEMPLE]) == ["temple"]
    words.undo()
    assert (words.info().classes, words.info().threshold) == (before.classes, before.threshold)


def test_the_server_takes_descriptions_and_shows_its_inbox(words, tmp_path):
    (photo,) = save([PLATE], tmp_path / "in")
    with served(words.path) as server:
        post, upload = server.client.post, ("a.jpg", photo.read_bytes())
        post("/inbox", files={"files": upload})
        assert [heap["label"] for heap in server.client.get("/inbox").json()] == [None]
        for label, text, status in (("p", "", 400), ("", "x", 400), ("p", "a licence plate", 200)):
            asked = {"label": label, "description": text}
            assert post("/classes/describe", json=asked).status_code == status
        answer = post("/classify", content=upload[1]).json()
        assert (answer["nearest"], answer["example"]) == ("p", None)
        assert server.client.get("/classes").json()[1]["first_example"] is None


def test_the_command_line_marks_them_and_reads_no_text_to_answer(cli, words, tmp_path):
    (tmp_path / "t.csv").write_text(
        "My list\n\nName;Description;Group\nplate;a licence plate;cars\n"
    )
    assert "3 only described" in cli("add", "words", "--descriptions", "t.csv").stderr
    assert "plate  (group cars)  (only described: a licence plate)" in cli("info", "words").stdout
    save([Image.fromarray(FLOWER)], tmp_path / "in")
    env = weights_folder(tmp_path / "weights", words, ["tokenizer"])
    assert "(described)" in cli("classify", "words", "in", env=env).stdout
    refused = cli("add", "words", "--label", "fox", "--describe", "a fox", env=env, expect=1)
    assert "the tokenizer of siglip2-base (34 MB) is missing" in refused.stderr
    removed = cli("remove", "words", "--label", "plate", "-y", env=env)
    assert "'plate' and its description" in removed.stderr


def test_with_one_example_each_it_takes_siglip_or_says_what_it_lacked(cli, mixed, tmp_path):
    names = [" ".join(n) for n in product(["red", "blue", "green", "black"], ["circle", "square"])]
    for name in (*names, "red triangle", "blue triangle"):
        save(figures(name, 1, seed=0), tmp_path / "in" / name)
    env = weights_folder(tmp_path / "weights", mixed, ["siglip2"])
    env["SEENBEFORE_CACHE"] = str(tmp_path / "cache")  # a compiled graph needs no weights
    assert (
        "the image tower of siglip2-base (372 MB) is missing"
        in cli("add", "g", "in", env=env).stderr
    )
    held = Gallery(tmp_path / "g").tune()
    assert "times the work" in held.choice.description and len(held.counted_names) == 10
    assert "missing" not in json.dumps(held.advice)


def test_it_tries_again_once_codes_have_become_names(tmp_path, monkeypatch):
    monkeypatch.setattr(priors, "ERRORS_WORTH_A_TRY", (0, 0))
    monkeypatch.setattr(priors, "STRONG_GAIN_SHARE", 1)
    for number in range(4):
        save(objects(number, 3, seed=0), tmp_path / "in" / f"c{number}")
    stages = set()
    gallery = Gallery(tmp_path / "g", lambda stage, *_: stages.add(stage))
    gallery.add(tmp_path / "in")
    assert "also tried siglip2-base" in gallery.info().choice.description
    for number, read in enumerate([False, True]):
        gallery.rename(f"c{number}", SHOWN[number])
        assert ("Reading names" in stages) == read

    # The small encoder stands in for the large one, which takes a minute to prepare.
    monkeypatch.setitem(BUILT_IN, "dinov2-base", replace(DEFAULT_VIT, name="dinov2-base"))
    used, network = set(), Pretrained.network
    monkeypatch.setattr(Pretrained, "network", lambda e, *a: used.add(e.name) or network(e, *a))
    assert gallery.tune(best=True).choice.best
    assert used == set(BUILT_IN)
    assert gallery.classify_one(objects(1, 1)[0]).nearest == SHOWN[1]
    with pytest.raises(SeenBeforeError, match="not both"):
        gallery.tune(best=True, fast=True)


def test_damage_to_what_was_drawn_from_texts_is_repaired(words):
    flip(words.path, "state", "value", "key = 'texts'", 300, 1)
    assert labels(words, [FLOWER]) == ["flower"]
    flip(words.path, "descriptions", "text", "id = 1", 3, 1)
    with pytest.raises(SeenBeforeError, match="damaged, in its table of descriptions"):
        words.info()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("fox\nowl\n", "header row with the columns class"),
        ("class,description\nfox,red\nfox,grey\n", "line 3: 'fox' has another description"),
        ("class,description\n,red\n", "line 2: a class name cannot be empty"),
        ("class,description\n", "no class or description"),
    ],
)
def test_a_bad_table_is_explained_and_makes_no_gallery(tmp_path, table, message):
    (tmp_path / "t.csv").write_text(table)
    with pytest.raises(SeenBeforeError, match=message):
        Gallery(tmp_path / "g").add(descriptions=tmp_path / "t.csv")
    with pytest.raises(SeenBeforeError, match="needs its class"):
        Gallery(tmp_path / "g").add(describe="a fox")
    assert not (tmp_path / "g").exists()
