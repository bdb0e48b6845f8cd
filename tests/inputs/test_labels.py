"""Labels in tables, lists and mappings, and at any level of folders, with a tiny encoder."""

import numpy as np
import pandas as pd
import pytest
from drawn import patch
from PIL import Image

from seenbefore import Gallery, SeenBeforeError

TRUTH = {"1.png": "fox", "2.png": "fox", "3.png": "owl"}


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if name.lower().endswith(".png"):
            Image.fromarray(patch(list(name.encode()))).save(root / name)
        else:
            (root / name).touch()
    return root


@pytest.fixture
def new(quick_original):
    """Adds to a new gallery, and gives that and the report."""

    def add(*given, **named):
        gallery = Gallery()
        return gallery, gallery.add(*given, encoder=quick_original / "tiny.onnx", **named)

    return add


def held(gallery):
    return {example.name: example.label for example in gallery.examples()}


@pytest.mark.parametrize(
    "table",
    [
        "file,label\n1.png,fox\n2.png,fox\n3.png,owl",
        "id,breed\n1,fox\n2,fox\n3,owl\n",
        "\ufeffSurvey 2026;\n\nFile Name;Species\n1.PNG;fox\n;\n2.png; fox \n3.png;owl",
        "class id,filepaths,labels\n0,set/day/1.png,fox\n0,set/day/2.png,fox\n1,set/3.png,owl",
        "id,image,class_id,name\n7,day/1.png,0,fox\n8,day/2.png,0,fox\n9,3.png,1,owl",
        "filename, fox, owl\n1.png, 1, 0\n2.png, 1, 0\n3.png, 0, 1",
        "path\tclass\nD:\\x\\day\\1.png\tfox\nD:\\x\\day\\2.png\tfox\nD:\\x\\3.png\towl",
        "Images\nid,ImageName,notes,notes,CommonName\n3,1.png,,,fox\n1,2.png,,,fox\n2,3.png,,,owl",
        "path,file,label,type\nday,1.png,fox,train\nday,2.png,fox,test\n,3.png,owl,test",
        "id,name,class\n3,1.png,fox\n1,2.png,fox\n2,3.png,owl\n4,4.png,NA",
        "File,RelativePath,Species\n1.png,day,fox\n2.png,day,fox\n3.png,,owl\n3.png,,owl",
    ],
)
def test_tables_as_people_have_them_give_one_gallery(new, tmp_path, table):
    folder = write(tmp_path / "set", "day/1.png", "day/2.png", "3.png")
    (tmp_path / "t.csv").write_text(table)
    gallery, report = new(folder, labels=tmp_path / "t.csv")
    assert held(gallery) == TRUTH
    assert not (report.failed or report.unlabelled or report.missing)


def test_the_commands_name_what_has_no_partner_and_read_groups_and_sources(quick, cli, tmp_path):
    write(tmp_path / "set", "1.png", "2.png", "3.png", "4.png", "5.png")
    rows = "file,label,group,camera\n1.png,fox,furry,n\n2.png,fox,,s\n3.png,owl\n4.png,\n9.png,owl"
    (tmp_path / "set/t.csv").write_text(rows)
    tested = cli("evaluate", quick.path, "set", "--labels", "set/t.csv")
    assert "'9.png'" in tested.stdout
    said = cli("add", quick.path, "set", "--labels", "set/t.csv").stderr
    assert "2 images without a label: 'set/4.png' and 'set/5.png'" in said
    assert "no image for 1 label: '9.png'" in said and "Skipped" not in said
    assert [each.source for each in quick.examples("fox")] == ["n", "s"]
    assert quick.info().groups == {"fox": "furry"}


def test_a_test_folder_scores_the_same_with_a_table_as_with_subfolders(quick, tmp_path):
    names = [f"{label}/{label}{n}.png" for label in "abz" for n in range(3)]
    folder = write(tmp_path / "test", *names)
    by_table = quick.evaluate(folder, labels={name[2:]: name[0] for name in names})
    assert by_table.rejection and by_table.to_json() == quick.evaluate(folder).to_json()


def test_no_image_gets_the_label_of_another_of_its_name(new, tmp_path):
    folder = write(tmp_path / "set", "a/1.png", "b/1.png", "a/2.png", "b/2.png", "a/3.png")
    labels = {"1.png": "fox", "b/2.png": "owl", "c/3.png": "elk"}
    gallery, report = new(folder, labels)
    assert [each.full_name for each in gallery.examples()] == ["owl/b/2.png"]
    assert all("fits several files" in cause for _, cause in report.failed)
    assert (len(report.failed), len(report.unlabelled), report.missing) == (2, 2, ["c/3.png"])
    (folder / "t.csv").write_text("file,label\na/1.png,fox\na/2.png,fox")
    with pytest.raises(SeenBeforeError, match="names none of these images"):
        new(folder / "b", labels=folder / "t.csv")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            "file,class,species\n1.png,Aves,owl\n2.png,Aves,jay",
            "'class' and 'species'.*rename the right one",
        ),
        ("file,notes\n1.png,x", "needs a column 'label'.*'notes'"),
        ("file,animal,is_train,blurry\n1.png,cat,1,0", "needs a column 'label'"),
        ("file,label\n/kaggle/train/1.png,fox", "names none of these images"),
        ("a,b\n1.png,x", "needs a header row"),
        ("file,label\n1.png,fox\n1.png,owl", "has the labels 'fox' and 'owl'"),
        ("file,fox,owl\n1.png,1,1", "has the labels 'fox' and 'owl'"),
        ("file,label,group\n1.png,fox,x\n2.png,fox,y", "2.png: 'fox' is in 'x' already"),
        ("file,label\n1.png,\n2.png,", "none of the 2 images has a label"),
    ],
)
def test_a_table_in_doubt_is_refused_with_the_cause(new, tmp_path, table, message):
    (tmp_path / "t.csv").write_text(table)
    with pytest.raises(SeenBeforeError, match=message):
        new(write(tmp_path / "set", "1.png", "2.png"), labels=tmp_path / "t.csv")


def test_labels_in_memory(new, tmp_path):
    folder = write(tmp_path / "set", *TRUTH)
    files = [folder / name for name in TRUTH]
    assert held(new(files, list(TRUTH.values()))[0]) == TRUTH
    assert held(new(folder, labels=TRUTH)[0]) == TRUTH
    assert held(new({"fox": files[:2], "owl": files[2]})[0]) == TRUTH
    assert held(new(files, pd.Series(TRUTH)[::-1])[0]) == TRUTH
    _, report = new([patch(1), folder, patch(2)], np.array([7, 8, np.nan]))
    assert (report.added, report.unlabelled) == ({"7": 1, "8": 3}, ["image 5"])
    boxes = [[], [(0, 0, 8, 8), (8, 8, 16, 16)], [(0, 0, 9, 9)]]
    assert new(files, ["a", "b", "c"], boxes=boxes)[1].added == {"b": 2, "c": 1}
    for labels in (["fox"] * 2, ["fox"] * 4):
        with pytest.raises(SeenBeforeError, match="a label for each image"):
            new(files, labels)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["Station1/fox/1.png", "Station2/owl/1.png"], "--level 2 for 'fox' and 'owl'"),
        (["Brook/fox/1.png", "Hill/fox/1.png", "Hill/owl/1.png"], "--level 1 for 'Brook'"),
        (["Ridge/fox/1.png", "Ridge/owl/1.png"], "--level 1 for 'Ridge'"),
        (["cam1/fox/1.png", "cam2/owl/1.png", "cam2/1.png"], "--level 2"),
        (["Brook/2026-01-01/fox/1.png", "Hill/2026-01-02/fox/1.png"], "--level 3 for 'fox'"),
        (["data/train/fox/1.png", "data/test/fox/1.png"], "--level 3 for 'fox'"),
        (["train_images/1.png", "train.csv"], "--labels .*train.csv"),
        (["train/1.png", "test/1.png", "sample/1.png"], "parts of a data set"),
        (["train/fox/1.png", "valid/fox/1.png"], "parts of a data set.*--level 2"),
        (["seg_train/fox/1.png", "seg_test/fox/1.png"], "such as .*seg_train;"),
        (["train/1.png", "test/1.png", "train/_classes.csv"], "--labels .*_classes.csv"),
        (["train/images/1.png", "train/labels/1.txt", "test/images/1.png"], "--boxes .*labels$"),
        (["images/1.png", "labels/1.txt"], "'images' .* would become the class.*--boxes"),
    ],
)
def test_a_wrong_level_of_folders_stops_and_names_the_option(new, tmp_path, names, message):
    with pytest.raises(SeenBeforeError, match=message):
        new(write(tmp_path / "set", *names))


@pytest.mark.parametrize(
    "names",
    [
        ["fox/camera-1/1.png", "fox/camera-2/1.png", "owl/camera-1/1.png"],
        ["fox/day/1.png", "fox/night/1.png", "owl/2026-05-01/1.png"],
        ["train/1.png", "steam train/1.png"],
        ["camera/1.png", "phone/1.png"],
    ],
)
def test_sources_and_classes_with_such_names_need_no_option(new, tmp_path, names):
    assert set(new(write(tmp_path / "set", *names))[1].added) == {n.split("/")[0] for n in names}


def test_the_level_is_given_and_survives_an_export(new, tmp_path):
    folder = write(tmp_path / "set", "Brook/fox/1.png", "Hill/fox/1.png", "Hill/owl/x/1.png")
    gallery, _ = new(folder, level=2)
    names = ["fox/Brook/1.png", "fox/Hill/1.png", "owl/Hill/x/1.png"]
    assert [each.full_name for each in gallery.examples()] == names
    more = write(tmp_path / "more", "Moor/fox/2.png", "Moor/elk/2.png")
    with pytest.raises(SeenBeforeError, match="--level 2 for 'elk' and 'fox'"):
        gallery.add(more)
    assert gallery.add(more, level=2).added == {"elk": 1, "fox": 1}
    gallery.export(tmp_path / "out")
    assert new(tmp_path / "out")[0].info().classes == gallery.info().classes
    with pytest.raises(SeenBeforeError, match="named like a file"):
        gallery.export(tmp_path / "model.onnx")
    assert not (tmp_path / "model.onnx").exists()
