"""`classify --ray` on a real cluster of two nodes, on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import pytest
from drawn import plates, save, scene
from pyarrow import parquet

TWO_NODES = """
import sys
from seenbefore.distributed.connection import keeping_to_itself

with keeping_to_itself():
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    for _ in range(2):
        cluster.add_node(num_cpus=1, object_store_memory=10**8, include_dashboard=False)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def address(monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray's switch for loopback
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", TWO_NODES], **pipes) as cluster:
        yield cluster.stdout.readline().strip(), cluster.pid


def assert_same(rows, expected):
    """Rounding depends on the number of threads."""

    def flat(each):
        return [
            {key: value for key, value in row.items() if key != "runners_up"}
            | {other["label"]: other["score"] for other in row.get("runners_up") or []}
            for row in sorted(each, key=lambda row: row["path"])
        ]

    assert flat(rows) == [pytest.approx(row, abs=1e-5) for row in flat(expected)]


def busy_workers_under(ancestor):
    """A worker loads OpenVINO when it begins its first block."""
    found = []
    for place in Path("/proc").glob("[0-9]*"):
        try:
            worker = b"ray::MapWorker" in (place / "cmdline").read_bytes()
            if worker and b"libopenvino" in (place / "maps").read_bytes():
                parent = int(place.name)
                while parent not in (0, ancestor):
                    parent = int(
                        Path(f"/proc/{parent}/stat").read_text().rpartition(")")[2].split()[1]
                    )
                found += [int(place.name)] * bool(parent)
        except OSError:
            continue
    return found


def test_two_nodes_answer_as_one_process_does_though_a_worker_is_killed(
    address, gallery, cli, tmp_path
):
    for design in range(8):
        save(plates(design, 15), tmp_path / "in" / str(design))
    (tmp_path / "in/broken.jpg").write_text("no image")
    alone = cli("classify", gallery.path, "in", "--format", "jsonl", "--top", 2, expect=1).stdout

    command = [sys.executable, "-m", "seenbefore", "classify", gallery.path, "in", "--top", "2"]
    command += ["--ray", address[0], "--format", "jsonl", "--output", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        while not (workers := busy_workers_under(address[1])):
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.02)
        os.kill(workers[0], signal.SIGKILL)
        assert "1 unreadable" in run.communicate(timeout=300)[1]
    rows = [line for part in tmp_path.glob("out/*") for line in part.read_text().splitlines()]
    assert_same(map(json.loads, rows), map(json.loads, alone.splitlines()))


def test_a_local_cluster_finds_subjects_and_reads_and_writes_by_address(taught, cli, tmp_path):
    paths = save([scene(0, 1)[0], scene()[0]], tmp_path / "in")
    with av.open(clip := tmp_path / "in/2.mp4", "w") as container:
        stream = container.add_stream("h264", 1, width=1280, height=720)
        container.mux([*stream.encode(av.VideoFrame.from_image(scene(2)[0])), *stream.encode()])
    (tmp_path / "in/notes.txt").touch()
    source, output = (tmp_path / "in").as_uri(), (tmp_path / "out").as_uri()
    asked = "classify", taught.path, source, f"{source}/gone.jpg", "--find"
    cli(*asked, "--ray", "local", "-o", output, expect=1)
    *rows, gone = sorted(
        parquet.read_table(tmp_path / "out").to_pylist(), key=lambda row: row["path"]
    )
    answers = list(taught.classify([*paths, clip], find=True))
    assert [answer.index for answer in answers] == [0, 0, 1, 2]
    for row, answer in zip(rows, answers, strict=True):
        assert row.pop("box") == pytest.approx(answer.box, abs=1e-3)
        assert (row["path"], row["nearest"]) == (Path(answer.path).as_uri(), answer.nearest)
        assert row["time"] == answer.time
        assert row["score"] == pytest.approx(answer.score, abs=0.05)
    assert gone["error"] and gone["label"] is None
    assert "--output" in cli("classify", taught.path, "in", "--ray", "local", expect=2).stderr
