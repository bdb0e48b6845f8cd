import numpy as np
import pytest
import torch
from drawn import NAMES, patch, plates, save
from PIL import Image, ImageDraw

import seenbefore
from seenbefore import Gallery, ImageError, SeenBeforeError
from seenbefore.encoders.custom import CustomEncoder
from seenbefore.explain.explainer import METHODS
from seenbefore.explain.occlusion import Occlusion
from seenbefore.explain.results import HeatMap
from seenbefore.synthetic import draw_plate, invent_designs
from seenbefore.training.networks import ThesisNet

CORNERS = [(4, 4), (68, 4), (4, 68), (68, 68)]


def marked(corner, count, seed):
    """Noise, with a square whose corner and colour tell the class."""
    random = np.random.default_rng([corner, seed])
    for _ in range(count):
        image = Image.fromarray(random.integers(60, 140, (16, 16), np.uint8)).resize((112, 112))
        (x, y), image = CORNERS[corner], image.convert("RGB")
        colour = ("red", "lime", "blue", "magenta")[corner]
        ImageDraw.Draw(image).rectangle((x, y, x + 40, y + 40), colour)
        yield image


def heat_on_square(heat, corner):
    """Its mean there, over its mean elsewhere."""
    (x, y), inside = CORNERS[corner], np.zeros(heat.values.shape, bool)
    inside[y : y + 40, x : x + 40] = True
    return heat.values[inside].mean() / max(heat.values[~inside].mean(), 1e-6)


@pytest.fixture(scope="module")
def squares(tmp_path_factory):
    """A trained net; the last class was added afterwards."""
    root = tmp_path_factory.mktemp("squares")
    for corner in range(3):
        save(list(marked(corner, 8, 0)), root / "train" / f"c{corner}")
    options = {"recipe": "resnet", "size": (96, 96), "colour": True, "epochs": 3, "hold_out": 0}
    trained = seenbefore.train(root / "train", root / "net.onnx", **options)
    gallery = Gallery(root / "g.gallery")
    gallery.add(root / "train", encoder=trained.path)
    gallery.add(marked(3, 8, 0), "c3")
    gallery.tune(scorer="cosine")
    return gallery


def test_occlusion_recovers_the_worth_of_each_region():
    shares, worths = np.eye(16).reshape(4, 4, 16), np.random.default_rng(0).normal(size=16)
    occlusion = Occlusion.of(shares, 32)
    assert occlusion.heat(occlusion.covered @ worths).ravel() == pytest.approx(worths, abs=0.15)


def test_an_explanation_gives_the_answer_that_classify_gives(gallery, tmp_path):
    for image in (plates(0, 1)[0], plates(20, 1)[0]):
        explanation = gallery.explain(image)
        assert explanation.prediction == gallery.classify_one(image, top=2)
        kind = "support" if explanation.prediction.label else "difference"
        assert (explanation.maps[0].kind, explanation.maps[0].values.shape) == (kind, (160, 320))
        assert explanation.maps[0].values.max() == 1
    assert kind == "difference"
    explanation.save(tmp_path / "why.png")
    assert Image.open(tmp_path / "why.png").size == explanation.picture.size


def test_the_emblem_is_marked_on_a_twin_of_a_known_design(tmp_path):
    designs, random = invent_designs(12, family_size=2, seed=3), np.random.default_rng(0)
    for design in designs[::2]:
        save([draw_plate(design, random).image for _ in range(5)], tmp_path / "set" / design.name)
    gallery, hits = Gallery(tmp_path / "g.gallery"), 0
    gallery.add(tmp_path / "set")
    for known, twin in zip(designs[::2], designs[1::2], strict=True):
        plate = draw_plate(twin, random)
        heat = gallery.explain(plate.image, against=known.name).maps[0]
        (x, y), box = np.multiply(heat.hottest, plate.image.size), plate.emblem_box
        hits += box[0] <= x <= box[2] and box[1] <= y <= box[3]
    assert hits >= 5


@pytest.mark.parametrize("corner", [0, 3], ids=["trained", "added"])
def test_heat_lies_on_what_tells_the_class(squares, corner):
    average = squares.explain_class(f"c{corner}", marked(corner, 4, 1))
    assert average.images == 4
    assert heat_on_square(average.map, corner) > 2


@pytest.mark.parametrize("corner", [1, 3], ids=["trained", "added"])
def test_gradient_maps_follow_equations_2_22_to_2_24(squares, corner):
    training = CustomEncoder.read(squares.path.with_name("net.onnx")).training
    net = ThesisNet(**training.network).eval()
    net.load_weights(training.weights)

    def pixels(images):
        resized = [image.resize((96, 96), Image.Resampling.BICUBIC) for image in images]
        return torch.tensor(np.array(resized, np.float32), requires_grad=True)

    centre = torch.nn.functional.normalize(net(pixels(marked(corner, 8, 0)))).mean(dim=0).detach()
    image = next(marked(0, 1, 1))
    features = net.features(net.inputs(x := pixels([image])))
    logit = torch.cosine_similarity(net.head(features)[0], centre, dim=0)
    by_pixel, by_feature = torch.autograd.grad(logit, (x, features))
    expected = {
        "saliency": by_pixel[0].abs().amax(dim=2),
        "grad-cam": (features * by_feature.mean(dim=(2, 3), keepdim=True))[0].sum(dim=0).relu(),
    }
    for method, raw in expected.items():
        found = squares.explain(image, against=f"c{corner}", method=method).maps[1].values
        wanted = HeatMap.of("", "support", raw.detach().numpy(), image.size).values
        assert np.corrcoef(found.ravel(), wanted.ravel())[0, 1] > 0.95


def test_against_shows_the_difference_and_both_classes(squares):
    maps = squares.explain(next(marked(0, 1, 1)), against="c2").maps
    assert [each.title for each in maps] == ["differs from c2", "speaks for c2", "speaks for c0"]
    assert heat_on_square(maps[0], 0) + heat_on_square(maps[0], 2) > 4


def test_an_average_leaves_out_images_that_are_named_wrongly(squares):
    assert squares.explain_class("c1", [*marked(1, 2, 1), *marked(2, 3, 1)]).images == 2
    assert squares.explain_class("c1").images == 4  # half of its examples, held out
    with pytest.raises(SeenBeforeError, match="none of the images"):
        squares.explain_class("c1", marked(2, 2, 1))


def test_an_optimised_image_is_taken_for_its_class(squares):
    for label in ("c1", "c3"):
        assert squares.classify_one(squares.visualise(label).picture).nearest == label
    assert squares.visualise(channel=0).picture != squares.visualise(channel=1).picture
    with pytest.raises(SeenBeforeError, match="0 to 127"):
        squares.visualise(channel=128)


@pytest.mark.parametrize("encoder", ["auto", "efficientnet-b0"])
def test_gradients_follow_a_built_in_gallery(gallery, encoder):
    if encoder != "auto":
        gallery.tune(encoder=encoder)
    image = plates(0, 1)[0]
    for method in METHODS[1:]:
        other, own = gallery.explain(image, against=NAMES[1], method=method).maps[1:]
        assert own.values.max() == 1
        assert np.abs(own.values - other.values).max() > 0.2


def test_the_command_writes_a_picture_for_each_image_and_overwrites_none(gallery, cli, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")  # the default method needs none
    for folder in ("in/a", "in/b"):
        save(plates(0, 1), tmp_path / folder, ".png")
    (tmp_path / "in" / "broken.jpg").write_text("no image")
    done = cli("explain", gallery.path, "in", "-o", "out", expect=1)
    assert "broken.jpg: not an image" in done.stderr and NAMES[0] in done.stdout
    written = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert written == ["0.explained.2.png", "0.explained.png"]
    assert (
        "an image to explain"
        in cli("explain", gallery.path, "in/a", "-o", "in/a/0.png", expect=1).stderr
    )
    assert "need a folder" in cli("explain", gallery.path, "in", "-o", "x.png", expect=2).stderr
    cli("explain", gallery.path, "--average", NAMES[0], "-o", "average.png")
    assert Image.open(tmp_path / "average.png").width > 500


def test_a_picture_replaces_an_earlier_one_but_no_image(gallery, tmp_path):
    explanation, (own,) = gallery.explain(plates(0, 1)[0]), save(plates(1, 1), tmp_path, ".png")
    before = own.read_bytes()
    explanation.save(tmp_path / "why.png")
    explanation.save(tmp_path / "why.png")
    with pytest.raises(SeenBeforeError, match="did not draw"):
        explanation.save(own)
    assert own.read_bytes() == before


@pytest.mark.parametrize("names", ["éè", "ЖЯ", "鷲鷹"])
def test_names_in_any_script_are_told_apart_in_a_picture(gallery, names):
    pictures = []
    for old, new in zip((NAMES[0], names[0]), names, strict=True):
        gallery.rename(old, new)
        pictures.append(gallery.explain(plates(0, 1)[0]).picture.crop((0, 0, 500, 50)).tobytes())
    assert pictures[0] != pictures[1]


def test_mistakes_are_explained(gallery, tmp_path):
    with pytest.raises(SeenBeforeError, match="did you mean"):
        gallery.explain(plates(0, 1)[0], against=NAMES[0] + "x")
    with pytest.raises(ImageError, match=r"missing\.jpg"):
        gallery.explain(tmp_path / "missing.jpg")


def test_the_report_has_maps_of_its_worst_cases(gallery, tmp_path):
    save([*plates(0, 3), *plates(1, 1)], tmp_path / "test" / NAMES[0])
    gallery.evaluate(tmp_path / "test").write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"{NAMES[1]}<small>the answer" in page and f"{NAMES[0]}<small>its class" in page
    assert "average of 3" in page


def test_an_unreadable_image_does_not_stop_an_average(quick, cli, tmp_path):
    save([Image.fromarray(patch(seed)) for seed in (0, 1)], tmp_path / "in", ".png")
    (tmp_path / "in/broken.png").write_text("no image")
    done = cli("explain", quick.path, "in", "--average", "a", "-o", "a.png", expect=1)
    assert "broken.png: not an image" in done.stderr and "a.png, from 2 images" in done.stderr
    with pytest.raises(SeenBeforeError, match=r"broken\.png: not an image"):
        quick.explain_class("a", tmp_path / "in/broken.png")
