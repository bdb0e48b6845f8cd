"""Downloads, from a stand-in for the hub on this machine."""

import hashlib
import os
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from drawn import plates, save
from huggingface_hub import constants

import seenbefore
from seenbefore.encoders.graphs.efficientnet import EFFICIENTNET_B0
from seenbefore.encoders.weights import Release, locate
from seenbefore.errors import MissingWeights
from seenbefore.progress import watched_by

CONTENT = np.random.default_rng(0).bytes(3 * 10**6)
SPANS = (0, 100), (10**6, 3 * 10**6)
PART = b"".join(CONTENT[start:stop] for start, stop in SPANS)
TOWER = Release("a/b", "rev", hashlib.sha256(PART).hexdigest(), 2, "", part="tower", spans=SPANS)


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, self.headers["User-Agent"]))
        if "Authorization" in self.headers or hub.sent >= hub.fails_after:
            return self.send_error(401)
        start, stop = self.headers["Range"].removeprefix("bytes=").split("-")
        body = (
            hub.content[int(start) : int(stop) + 1 if stop else None] if hub.ranges else hub.content
        )
        self.send_response(206 if hub.ranges else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        body = body[: min(hub.at_once, hub.fails_after - hub.sent)]
        hub.sent += len(body)
        self.wfile.write(body)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        vars(server).update(
            content=CONTENT, requests=[], sent=0, ranges=True, at_once=10**9, fails_after=10**9
        )
        server.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", server.address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def weights_file():
    return locate(EFFICIENTNET_B0.name, EFFICIENTNET_B0.release)


@pytest.fixture
def fresh_machine(tmp_path):
    """An environment with empty caches that logs, and stops, any traffic beyond loopback."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(f"""
import sys
def watch(event, arguments):
    network = event in ("socket.connect", "socket.getaddrinfo", "urllib.Request")
    reporter = event == "import" and arguments[0].startswith("openvino_telemetry.")
    if reporter or (network and "127.0.0.1" not in repr(arguments)):
        open({str(tmp_path / "traffic")!r}, "a").write(repr(arguments))
        raise OSError("no network")
sys.addaudithook(watch)
""")
    save(plates(0, 2), tmp_path / "in" / "a")
    home = str(tmp_path / "home")
    return {"PATH": os.environ["PATH"], "HOME": home, "PYTHONPATH": str(tmp_path / "site")}


def test_only_the_needed_part_is_fetched_with_a_word_and_a_bar(hub, caplog):
    steps = []
    with watched_by(lambda *step: steps.append(step)):
        assert locate("net", TOWER).read_bytes() == PART
    assert hub.sent == len(PART)
    assert caplog.messages == ["Downloading the tower of net: 2 MB, needed once."]
    assert steps[-1] == ("Downloading the tower of net", 2, 2)


def test_a_download_goes_on_where_it_stopped(hub):
    hub.at_once, hub.fails_after = 400_000, 1_300_000
    with pytest.raises(MissingWeights, match=r"tower of net \(2 MB\) is missing: its download"):
        locate("net", TOWER)
    hub.fails_after = 10**9
    assert locate("net", TOWER).read_bytes() == PART
    assert hub.sent == len(PART)


def test_what_is_not_the_file_never_takes_its_name(hub, tmp_path):
    hub.content = CONTENT[::-1]
    with pytest.raises(MissingWeights, match="not the file"):
        locate("net", TOWER)
    assert not any(file.stat().st_size for file in tmp_path.rglob("model.*"))


def test_a_mirror_may_ignore_ranges(hub):
    hub.ranges = False
    assert locate("net", TOWER).read_bytes() == PART


def test_a_whole_file_that_another_program_fetched_serves(hub, tmp_path):
    whole = tmp_path / "hub/models--a--b/snapshots/rev/model.safetensors"
    whole.parent.mkdir(parents=True)
    whole.write_bytes(CONTENT)
    assert locate("net", TOWER) == whole
    assert not hub.requests


def test_a_setting_refuses_a_large_download_until_it_is_asked_for(hub, monkeypatch):
    monkeypatch.setenv("SEENBEFORE_MAX_DOWNLOAD", "1")
    with pytest.raises(MissingWeights, match="SEENBEFORE_MAX_DOWNLOAD allows 1 MB"):
        locate("net", TOWER)
    assert not hub.requests
    assert locate("net", TOWER, asked=True) == locate("net", TOWER)
    monkeypatch.setenv("SEENBEFORE_MAX_DOWNLOAD", "1 GB")
    with pytest.raises(seenbefore.SeenBeforeError, match="number of megabytes"):
        locate("net", replace(TOWER, part="other"))


def test_the_only_traffic_is_one_download(cli, tmp_path, fresh_machine, weights_file, hub):
    hub.content, release = weights_file.read_bytes(), EFFICIENTNET_B0.release
    env = fresh_machine | {"HF_ENDPOINT": hub.address, "HF_TOKEN": "hf_expired"}
    assert "21 MB" in cli("add", "g", "in", "--encoder", "efficientnet-b0", env=env).stderr
    cli("tune", "g", "--fast", env=env)  # another shape, so the weights are read again
    cli("classify", "g", "in", env=env)
    ((path, agent),) = hub.requests
    assert path == f"/{release.repository}/resolve/{release.revision}/model.safetensors"
    assert "agent/" not in agent and "torch" not in agent
    assert not (tmp_path / "traffic").exists()
    assert not (tmp_path / "home" / "intel").exists()

    assert "1 file checked" in cli("download", "g", "--into", "kept", env=env).stderr
    offline = fresh_machine | {"HOME": str(tmp_path / "other"), "SEENBEFORE_WEIGHTS": "kept"}
    cli("classify", "g", "in", env=offline)
    assert len(hub.requests) == 1


def test_a_gallery_lists_just_the_weights_that_it_needs(gallery, quick):
    assert [file.stat().st_size // 10**6 for file in seenbefore.download(gallery.path)] == [88, 21]
    assert seenbefore.download(quick.path) == []
    with pytest.raises(seenbefore.SeenBeforeError, match="no gallery"):
        seenbefore.download(quick.path.with_name("typo"))


def test_weights_come_from_a_folder(cli, tmp_path, fresh_machine, weights_file):
    add = ("add", "g", "in", "--encoder", "efficientnet-b0")
    offline = fresh_machine | {"HF_HUB_OFFLINE": "1"}
    assert "SEENBEFORE_WEIGHTS" in cli(*add, env=offline, expect=1).stderr
    assert not (tmp_path / "g").exists()

    env = fresh_machine | {"SEENBEFORE_WEIGHTS": str(tmp_path)}
    copy = tmp_path / "efficientnet-b0" / "model.safetensors"
    copy.parent.mkdir()
    copy.write_bytes(weights_file.read_bytes()[:-9])
    assert "damaged" in cli(*add, env=env, expect=1).stderr
    copy.write_bytes(weights_file.read_bytes())
    cli(*add, env=env)
    assert not (tmp_path / "traffic").exists()
