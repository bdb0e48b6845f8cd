import pytest
from drawn import NAMES, plates

from seenbefore import SeenBeforeError

QUERIES = [plates(design, 1)[0] for design in range(9)]


@pytest.mark.parametrize(
    "table",
    [
        "class,group\n{0},east\n",
        "\ufeffOur plates\r\n\r\nGroup ; Class;note\r\n;;\r\neast; {0} ;x\r\n",
        'LABEL\tGROUP\n"{1}"\teast',
    ],
)
def test_groups_as_people_save_them(gallery, tmp_path, table):
    (tmp_path / "g.csv").write_text(table.format(NAMES[2], NAMES[2].upper()), newline="")
    gallery.add(groups=tmp_path / "g.csv")
    assert gallery.classify_one(QUERIES[2]).group == "east"


@pytest.mark.parametrize(
    ("table", "message"),
    [("a,east\n", "header"), ("class,group\na,x\na,y", "line 3"), ("class,group\na,b,c", "line 2")],
)
def test_unclear_groups_are_refused(gallery, tmp_path, table, message):
    (tmp_path / "g.csv").write_text(table)
    with pytest.raises(SeenBeforeError, match=message):
        gallery.add(groups=tmp_path / "g.csv")
