"""The commands of the README and of the walk-through, as they are written there."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from drawn import NAMES, plates, save, scene
from served import served

from seenbefore import Gallery

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
BRIEFLY = ["--recipe", "vgg", "--size", "32x32", "--epochs", "1"]
IN_THE_TABLE = re.findall(r"\| `seenbefore (.*?)` \|", README)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_walk_through_leads_from_a_pile_to_an_evaluated_gallery(cli, tmp_path):
    save([image for design in range(3) for image in plates(design, 6)], tmp_path / "photos")
    page, output = (ROOT / "docs/walkthrough.md").read_text(), ""
    (tmp_path / "later.csv").write_text(blocks(page, "csv")[0])
    first, *others = "".join(blocks(page, "sh")).splitlines()
    cli(*shlex.split(first)[1:])
    # As the page says, a person looks at the groups, and deletes those that are not wanted.
    groups = sorted((tmp_path / "groups").iterdir())
    shown = [{int(file.stem) // 6 for file in group.iterdir()} for group in groups[:3]]
    for group in groups[3:]:
        shutil.rmtree(group)
    save([plates(design, 1, seed=2)[0] for (design,) in [*shown, {20}]], tmp_path / "later")
    for line in others:
        program, *arguments = shlex.split(line)
        if program == "seenbefore":
            output += cli(*arguments).stdout
        else:
            subprocess.run(line, shell=True, check=True, cwd=tmp_path)
    assert set(Gallery(tmp_path / "animals.gallery").info().classes) == {"fox", "owl", "badger"}
    assert re.search(r"\naccuracy\s+100", output) and (tmp_path / "report.html").exists()


def test_the_readmes_first_steps(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for design, name in enumerate(["fox", "owl"]):
        save(plates(design, 4, seed=0), tmp_path / "examples" / name)
    save(plates(1, 1), tmp_path / "photos")
    lines = re.findall(r"^seenbefore (.*)", "".join(blocks(README, "sh")), re.MULTILINE)
    assert re.search("owl .*photos", "".join(cli(*shlex.split(x, True)).stdout for x in lines))
    exec(blocks(README, "python")[0], {})
    assert capsys.readouterr().out == "photos/0.jpg owl\n"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("readme")
    save(plates(10, 3), root / "new")
    save([image for design in range(8) for image in plates(design, 3)], root / "photos")
    save([scene(0)[0]], root / "card")
    save(plates(0, 2), root / "test" / NAMES[0])
    plates(0, 1)[0].save(root / "a.jpg")
    (root / "labels.csv").write_text("file,label\n0.jpg,fox\n")
    return root


@pytest.mark.parametrize("command", IN_THE_TABLE)
def test_a_command_in_the_readmes_table(command, request, folders, cli, tmp_path):
    """The tiny encoder serves where a real one would only take longer."""
    name, *arguments = shlex.split(command)
    kind = "taught" if "--find" in arguments else "gallery" if name == "train" else "quick"
    path = shutil.copy(request.getfixturevalue(kind).path, tmp_path / "animals.gallery")
    shutil.copytree(folders, tmp_path, dirs_exist_ok=True)
    if name == "serve":
        with served(tmp_path / arguments[0], *arguments[1:]) as server:
            assert len(server.client.get("/classes").json()) == len(Gallery(path).classes())
    else:
        done = cli(name, *arguments, *BRIEFLY * (name == "train"))
        assert done.stdout or done.stderr
