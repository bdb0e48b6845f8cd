"""Files of boxes as tools and people really write them."""

import json
import shutil

import numpy as np
import pytest
from drawn import patch
from PIL import Image

from seenbefore import SeenBeforeError

BOX = (0.25, 0.2, 0.75, 0.6)  # of 400x200 pixels: 100, 40, 300, 120
SPAN = [0.25, 0.2, 0.5, 0.4]
EDGES = "path,left,top,right,bottom"


def photo(path, size=(400, 200), seed=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    small = Image.fromarray(patch(seed)).resize((5, 4), Image.Resampling.NEAREST)
    small.resize(size, Image.Resampling.BILINEAR).save(path, **options)
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def detections(*names, found=(("1", 0.9),), **more):
    each = [{"category": kind, "conf": conf, "bbox": SPAN} for kind, conf in found]
    return {"images": [{"file": name, "detections": each} for name in names], **more}


def coco(*annotations, **image):
    boxes = [{"image_id": 1, "bbox": [100, 40, 200, 80]} | each for each in annotations]
    return {"images": [{"id": 1, "file_name": "a.jpg"} | image], "annotations": boxes}


def voc(name="fox", size=(400, 200)):
    box = "<bndbox><xmin>101</xmin><ymin>41</ymin><xmax>300</xmax><ymax>120.0</ymax></bndbox>"
    part = "<part><name>head</name>" + box.replace("101", "201") + "</part>"
    frame = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return (
        f"<annotation><filename>old name.jpg</filename>{frame}"
        f"<object><name>{name}</name>{part}{box}</object></annotation>"
    )


@pytest.fixture
def boxes_of(quick):
    def found(images, boxes):
        answers = list(quick.classify(images, boxes=boxes))
        assert not any(each.error for each in answers)
        return np.round([each.box for each in answers], 3).tolist()

    return found


@pytest.mark.parametrize(
    "table",
    [
        "image_path,x,y,width,height\na.jpg,100,40,200,80",
        "filename,image_path,x1,y1,w,h\na.jpg,elsewhere/b.jpg,100,40,200,80",
        "image_name;x_center;y_center;width;height\na.jpg;0,5;0,4;0,5;0,4",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,800,400,fox,200,80,600,240",
        f"{EDGES},width,height\na.jpg,100,40,300,120,200,80",
        f"{EDGES}\na.jpg,100.000,40.000,300.000,120.000\nb.jpg,,,,",
        "path;left;top;right;bottom\na.jpg;100,000;40,000;300,000;120,000",
        f"{EDGES},score\na.jpg,100,40,300,120,0.9\na.jpg,0,0,9,9,0.1",
        f"{EDGES},conf\na.jpg,100,40,300,120,\na.jpg,0,0,9,9,15%",
        f"{EDGES},confidence\na.jpg,0,0,9,9,15\na.jpg,100,40,300,120,90",
        "path,x0,y0,x1,y1,width,height,score\na.jpg,100,40,300,120,400,200,NA",
        f"{EDGES},score\na.jpg,100,40,300,120,3.2",
        f"{EDGES},nearest,score\na.jpg,100,40,300,120,fox,-0.1",
    ],
)
def test_tables_of_many_kinds_give_the_same_box(boxes_of, tmp_path, table):
    assert boxes_of(photo(tmp_path / "a.jpg"), write(tmp_path / "b.csv", table)) == [list(BOX)]


def test_fractions_may_reach_past_the_image(boxes_of, tmp_path):
    table = write(tmp_path / "b.csv", f"{EDGES}\na.jpg,-0.02,0.5,1.03,1.002")
    assert boxes_of(photo(tmp_path / "a.jpg"), table) == [[0, 0.5, 1, 1]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "b.csv",
            "path;left;top;right;bottom\na.jpg;1.100;40;1.700;640",
            "line 2: left is '1.100'",
        ),
        ("b.csv", "path;left;top;right;bottom\na.jpg;900;40,5;1.700;640", "may be 1.7 or 1700"),
        ("b.csv", f'{EDGES}\na.jpg,"1,100",40,"1,700",640', "may be 1.1 or 1100"),
        ("b.csv", f"{EDGES}\na.jpg,1,2,3,4\na.jpg,1,2,30 px,4", "line 3: right is '30 px'"),
        ("b.csv", f"{EDGES}\na.jpg,10,,30,40", "line 2: top is ''"),
        ("b.csv", f"{EDGES}\na.jpg,100,2,30,40", "left 100, top 2, right 30"),
        ("b.csv", f"{EDGES},conf\na.jpg,1,2,30,40,high", "conf is 'high'"),
        ("b.csv", "Export\nphoto,links,oben\na.jpg,1,2", "it has 'photo', 'links', 'oben'"),
        ("b.csv", "image,x,y,w,h\na.jpg,0.7,0.5,0.6,0.2", "name them x_center"),
        ("b.json", {"predictions": []}, "it has no list called images"),
        ("b.json", coco({"bbox": [1, 2, 3]}), r"image 1 has \[1, 2, 3\], not a left"),
        ("b.json", {"images": [{"file": "a", "detections": [{"bbox": SPAN}]}]}, "lacks 'category'"),
        ("labels/a.txt", "0 0.5 0.5 0.2 0.2\n0 200 80 50 50", "a.txt: line 2: 200 is no fraction"),
        ("labels/a.txt", "0 0.5 0.5 0.2", "a.txt: line 1: a box is"),
        ("labels/a.xml", voc()[:-5], r"a\.xml: unclosed token"),
        ("labels/notes.txt", "Taken in May", "has no YOLO text files"),
        ("data.yaml", "names: [fox", "data.yaml is no list of YOLO's classes"),
    ],
)
def test_a_fault_is_named(quick, tmp_path, name, content, message):
    write(tmp_path / name, content)
    with pytest.raises(SeenBeforeError, match=message):
        quick.classify(photo(tmp_path / "a.jpg"), boxes=tmp_path / name.split("/")[0])


def test_coco_boxes_fit_a_resized_copy_and_leave_out_crowds(boxes_of, tmp_path):
    file = write(tmp_path / "c.json", coco({}, {"iscrowd": 1}, width=400, height=200))
    photo(tmp_path / "a.jpg")
    for size in ((100, 50), (256, 256)):
        assert boxes_of(photo(tmp_path / "small/a.jpg", size).parent, file) == [list(BOX)]


def test_a_size_that_was_noted_on_its_side_gives_no_wrong_crop(quick, boxes_of, tmp_path):
    (exif := Image.Exif())[274] = 6
    image = photo(tmp_path / "a.jpg", (200, 400), exif=exif)
    assert boxes_of(image, write(tmp_path / "c.json", coco({}, width=200, height=400))) == [[*BOX]]
    sideways = coco({"bbox": [10, 250, 50, 100]}, width=200, height=400)
    (answer,) = quick.classify(image, boxes=write(tmp_path / "c.json", sideways))
    assert "on its side" in answer.error
    assert answer.path == str(image)


@pytest.mark.parametrize(
    ("animal", "person", "categories"),
    [
        ("1", "2", None),
        ("0", "1", {"0": "animal", "1": "person", "2": "vehicle"}),
        ("0", "1", None),
        ("7", "1", {"1": "Human", "7": "rat"}),
    ],
)
def test_only_a_detectors_animals_become_examples(quick, tmp_path, animal, person, categories):
    document = detections("fox/a.jpg", found=[(animal, 0.9)], detection_categories=categories)
    document["images"] += detections("fox/b.jpg", found=[(person, 0.9)])["images"]
    for seed, name in enumerate("ab"):
        photo(tmp_path / f"card/fox/{name}.jpg", seed=seed)
    quick.add(tmp_path / "card", boxes=write(tmp_path / "md.json", document))
    assert [each.name for each in quick.examples("fox")] == ["a.jpg"]


def test_a_person_among_animals_makes_no_classes(quick, tmp_path):
    rows = [("fox/0", "animal"), ("deer/1", "Animal"), ("deer/2", "person")]
    table = f"{EDGES},class,name\n"
    for seed, (name, label) in enumerate(rows):
        photo(tmp_path / f"card/{name}.jpg", seed=seed)
        table += f"{name}.jpg,100,40,300,120,{seed},{label}\n"
    added = quick.add(tmp_path / "card", boxes=write(tmp_path / "b.csv", table)).added
    assert added == {"deer": 1, "fox": 1}


def test_the_least_confidence_is_the_users_or_else_the_files(quick, cli, boxes_of, tmp_path):
    image, found = photo(tmp_path / "a.jpg"), [("1", conf) for conf in (0.1, 0.5, 0.9)]
    advice = {"detector_metadata": {"typical_detection_threshold": 0.8}}
    assert len(boxes_of(image, write(tmp_path / "md.json", detections("a.jpg", found=found)))) == 2
    file = write(tmp_path / "md.json", detections("a.jpg", found=found, info=advice))
    assert len(boxes_of(image, file)) == 1
    assert len(list(quick.classify(image, boxes=file, min_confidence=0))) == 3
    asked = "classify", quick.path, image, "--boxes", file, "--min-confidence"
    assert "2 boxes" in cli(*asked, 0.5).stderr
    assert "from 0 to 1" in cli(*asked, 50, expect=1).stderr


def test_failed_empty_and_unlisted_images_are_told_apart(quick, cli, tmp_path):
    for name in ("empty", "failed", "unlisted"):
        photo(tmp_path / f"card/{name}.jpg")
    document = detections("empty.jpg", found=[("1", 0.01)])
    document["images"].append({"file": "failed.jpg", "failure": "Failure image access"})
    asked = "classify", quick.path, "card", "--boxes", write(tmp_path / "md.json", document)
    done = cli(*asked, "--format", "jsonl", expect=1)
    assert json.loads(done.stdout)["error"] == "the detector failed on it: Failure image access"
    assert "2 images had no box. The file of boxes does not list 1 image" in done.stderr
    write(tmp_path / "md.json", detections("empty.jpg", "failed.jpg", "unlisted.jpg", found=[]))
    assert cli(*asked).stderr == "3 images had no box.\n"
    with pytest.raises(SeenBeforeError, match="none of the 3 images has a box"):
        quick.add(tmp_path / "card", "fox", boxes=tmp_path / "md.json")


def test_no_image_gets_the_box_of_its_namesake_on_another_camera(quick, boxes_of, tmp_path):
    cameras = [photo(tmp_path / f"cam{n}/IMG_0001.jpg", seed=n).parent for n in (1, 2)]
    file = write(cameras[0] / "md.json", detections("IMG_0001.jpg"))
    assert [each.path for each in quick.classify(cameras, boxes=file)] == [
        str(cameras[0] / "IMG_0001.jpg")
    ]
    for name, place in (("IMG_0001.jpg", file), ("D:\\cam1\\IMG_0001.jpg", tmp_path / "md.json")):
        with pytest.raises(SeenBeforeError, match="no box for any"):
            boxes_of(cameras[1], write(place, detections(name)))
    with pytest.raises(SeenBeforeError, match=r"could be .*cam1.* or .*cam2"):
        boxes_of(cameras, write(tmp_path / "md.json", detections("IMG_0001.jpg")))


@pytest.mark.parametrize("root", ["D:\\survey\\", "/content/drive/survey/", "survey/"])
def test_paths_from_another_machine_are_matched_by_their_tails(quick, boxes_of, tmp_path, root):
    image = photo(tmp_path / "q/2024/cam1/a.jpg")
    document = detections(f"{root}2024/cam1/a.jpg")
    document["images"] += detections(f"{root}2023/cam1/a.jpg", found=[])["images"]
    file = write(tmp_path / "md.json", document)
    for named in (image, *image.parents[:3]):
        assert boxes_of(named, file) == [list(BOX)]
    (answer,) = quick.classify(photo(tmp_path / "cam1/a.jpg"), boxes=file)
    assert "could be those of" in answer.error


YOLO = {"fox": "0 0.5 0.4 0.5 0.4\n", "no": "1 0.25 0.2 0.75 0.3 0.5 0.6\n1 .1 .1 .1 .1 0.05"}


@pytest.mark.parametrize(
    ("images", "labels", "names", "given"),
    [
        ("images/train", "labels/train", "data.yaml", ["data.yaml", ".", "labels/train"]),
        ("train/images", "train/labels", "data.yaml", ["data.yaml", "train/labels"]),
        ("photos", "photos", "photos/classes.txt", ["photos"]),
        ("photos", "drawn", "obj.names", ["drawn"]),
        ("JPEGImages", "Annotations", None, [".", "Annotations"]),
        ("photos", "photos", None, ["photos"]),
    ],
)
def test_yolo_and_voc_folders_give_boxes_and_classes(
    quick, boxes_of, tmp_path, images, labels, names, given
):
    root = tmp_path / "set"
    for seed, (label, lines) in enumerate(YOLO.items()):
        photo(root / images / f"{seed}.v2.JPG", seed=seed)
        write(
            root / labels / f"{seed}.v2.{'txt' if names else 'xml'}", lines if names else voc(label)
        )
    write(root / "README.txt", "2 images, from Roboflow")
    write(root / "ImageSets/Main/fox_train.txt", "000005 -1\n000007  1\n")
    if names:
        write(root / names, "names: {0: fox, 1: no}" if "yaml" in names else "fox\r\nno\r\n")
    for each in given:
        assert boxes_of(root / images, root / each) == [list(BOX)] * 2
    moved = shutil.move(root, tmp_path / "moved")
    assert quick.add(moved / images, boxes=moved / given[0]).added == {"fox": 1, "no": 1}


@pytest.mark.parametrize("inside", ["DCIM/100MEDIA", "day"])
def test_folders_that_every_card_has_match_no_other_card(quick, boxes_of, tmp_path, inside):
    for number in (1, 2, 3):
        photo(tmp_path / f"q/cam{number}/{inside}/a.jpg", seed=number)
    for root, cameras in (("D:/survey", "1"), ("q", "13")):
        names = (f"{root}/cam{number}/{inside}/a.jpg" for number in cameras)
        file = write(tmp_path / "md.json", detections(*names))
        assert boxes_of(tmp_path / "q/cam1", file) == [list(BOX)]
        with pytest.raises(SeenBeforeError, match="no box for any"):
            boxes_of(tmp_path / "q/cam2", file)


def test_a_converted_set_gives_each_box_once(boxes_of, tmp_path):
    image = photo(tmp_path / "set/images/a.jpg")
    write(tmp_path / "set/labels/a.txt", YOLO["fox"])
    write(tmp_path / "set/Annotations/a.xml", voc())
    assert boxes_of(image, tmp_path / "set") == [list(BOX)]


def test_an_empty_card_gives_an_empty_table_and_nothing_to_explain(quick, cli, tmp_path):
    image, file = (
        photo(tmp_path / "a.jpg"),
        write(tmp_path / "b.csv", f"{EDGES}\na.jpg,NA,NA,NA,NA"),
    )
    cli("classify", quick.path, image, "--boxes", file, "-o", "answers.csv")
    (header,) = (tmp_path / "answers.csv").read_text().splitlines()
    assert header.startswith("path,label")
    with pytest.raises(SeenBeforeError, match=r"a\.jpg has no box"):
        quick.explain(image, boxes=file)
