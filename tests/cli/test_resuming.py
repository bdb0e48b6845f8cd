import subprocess
import sys
import time

import pytest
from drawn import NAMES, plates, save

from seenbefore import Gallery


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_a_killed_run_goes_on_unless_something_has_changed(gallery, cli, tmp_path, name):
    paths = save(plates(0, 5) * 30, tmp_path / "in")
    output, command = tmp_path / name, ["classify", gallery.path, "in", "-o", name]
    with subprocess.Popen([sys.executable, "-m", "seenbefore", *command], cwd=tmp_path) as run:
        while run.poll() is None and not (output.exists() and output.stat().st_size > 3000):
            time.sleep(0.005)
        run.kill()
    with output.open("a") as file:
        file.write('{"half a r')

    gallery.backup(tmp_path / "changed.gallery")
    Gallery(tmp_path / "changed.gallery").rename(NAMES[0], "other")
    refused = cli("classify", "changed.gallery", "in", "-o", name, expect=1)
    assert "the gallery has changed" in refused.stderr
    paths[0].rename(tmp_path / "away.jpg")
    assert "the images have changed" in cli(*command, expect=1).stderr
    (tmp_path / "away.jpg").rename(paths[0])

    assert "Going on after" in cli(*command).stderr
    assert output.read_text() == cli(*command[:3], "--format", name[4:]).stdout
    assert "already exists" in cli(*command, expect=1).stderr
