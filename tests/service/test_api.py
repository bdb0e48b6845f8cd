import io
import mimetypes
import select
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
import uvicorn
from drawn import NAMES, plates
from fastapi.testclient import TestClient
from PIL import Image
from served import files, jpeg, served

from seenbefore import Gallery
from seenbefore.editing.inbox import Inbox
from seenbefore.inputs.items import Item
from seenbefore.service import app
from seenbefore.service.middleware import MOST_REQUESTS, STALL_SECONDS


@pytest.fixture(scope="module")
def path(original, tmp_path_factory):
    return Path(shutil.copy(original, tmp_path_factory.mktemp("served")))


@pytest.fixture(scope="module")
def server(path):
    with served(path) as running:
        yield running


def label(client, image):
    return client.post("/classify", content=jpeg(image)).json()["label"]


def test_scores_far_from_the_forecast_are_logged_and_shown(quick):
    with served(quick.path) as running:
        dark = [("files", ("a.jpg", jpeg(Image.new("RGB", (16, 16)))))] * 30
        assert "--field" not in running.client.get("/info").json()["advice"][0]
        running.client.post("/classify/many", files=dark)
        assert "--field" in running.client.get("/info").json()["advice"][0]
        for _ in range(100):
            if "seenbefore_drift 1.0" in (metrics := running.client.get("/metrics").text):
                break
            time.sleep(0.1)
    assert "seenbefore_drift 1.0" in metrics and "--field" in Path(f"{quick.path}.log").read_text()


def test_each_way_to_upload_gives_the_gallerys_own_answer(server, path):
    content = jpeg(plates(0, 1)[0])
    post, own = server.client.post, Gallery(path).classify_one(content).to_dict()
    close = {key: pytest.approx(own[key], abs=1e-4) for key in ("score", "probability")}
    assert post("/classify", content=content).json() == own | close
    expected = post("/classify?top=3", content=content).json()
    assert len(expected["runners_up"]) == 2
    named = expected | {"path": "../<b>.jpg"}
    assert post("/classify?top=3", files={"file": ("../<b>.jpg", content)}).json() == named
    many = [("files", ("../<b>.jpg", content)), ("files", ("/etc/passwd", b"text"))]
    good, bad = post("/classify/many?top=3", files=many).json()
    assert good == named and bad.keys() == {"path", "error"} and "not an image" in bad["error"]
    assert post("/classify", content=b"text").status_code == 400
    metrics = server.client.get("/metrics").text
    assert 'seenbefore_answers_total{kind="known"}' in metrics
    assert "seenbefore_unknown_share" in metrics and "seenbefore_classify_seconds_bucket" in metrics
    assert server.client.get("/inbox").json() == []  # without --collect


def test_classes_are_changed_and_each_change_counts_at_once(server, path, cli):
    client, query, name = server.client, plates(10, 1, seed=2)[0], "a/b?c=<d>"
    assert label(client, query) is None
    assert client.post("/examples", files=files(plates(10, 4)), data={"label": name}).json()[
        "added"
    ] == {name: 4}
    assert label(client, query) == name
    examples = client.get("/examples", params={"label": name}).json()
    assert [each["name"] for each in examples] == ["0.jpg", "1.jpg", "2.jpg", "3.jpg"]
    assert (
        Image.open(io.BytesIO(client.get(f"/examples/{examples[0]['id']}/image").content)).width
        == 240
    )
    cli("rename", path, name, "renamed")
    assert label(client, query) == "renamed"
    client.post("/classes/merge", json={"labels": ["renamed"], "into": NAMES[0]})
    assert label(client, query) == NAMES[0]
    assert client.get("/audit").json()[0]["kind"] == "two classes"
    assert client.post("/undo?change=0").status_code == 400  # not the last one
    client.post("/undo", params={"change": client.get("/undo").json()})
    client.delete(f"/examples/{examples[0]['id']}")
    assert "3 examples" in client.delete("/classes", params={"label": "renamed"}).json()["message"]
    assert label(client, query) is None
    assert (
        "did you mean"
        in client.delete("/classes", params={"label": NAMES[0] + "x"}).json()["detail"]
    )


def test_the_goal_explain_and_discover(server):
    client = server.client
    before = client.get("/info").json()
    stricter = client.put("/goal", json={"keep_known": 0.6}).json()
    assert stricter["threshold"] > before["threshold"]
    assert client.put("/goal", json={}).json()["threshold"] == pytest.approx(before["threshold"])
    explained = client.post("/explain", files={"file": jpeg(plates(0, 1)[0])}).json()
    assert explained["maps"][0]["title"] == f"speaks for {NAMES[0]}"
    found = client.post("/discover", files=files(plates(0, 3) + plates(11, 5))).json()
    assert sorted(found["proposals"][0]["members"]) == [3, 4, 5, 6, 7]
    sent = [("files", ("bad.jpg", b"no image")), *files(plates(0, 2) + plates(1, 1))]
    embedded = client.post("/embed", files=sent).json()
    assert (embedded["indices"], embedded["failed"][0][0]) == ([1, 2, 3], "bad.jpg")
    first, mate, other = np.array(embedded["vectors"])
    assert first @ first == pytest.approx(1) and first @ mate > first @ other


def test_the_inbox_of_an_empty_gallery_is_grouped(tmp_path):
    with served(tmp_path / "new.gallery") as server:
        server.client.post("/inbox", files=files(plates(0, 4) + plates(1, 3)))
        groups = [sorted(each["items"]) for each in server.client.get("/inbox").json()]
    assert groups == [[1, 2, 3, 4], [5, 6, 7]]


def test_answers_go_on_while_the_gallery_refits(server):
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(
            server.client.post, "/examples", files=files(plates(12, 25)), data={"label": "slow"}
        )
        meanwhile = 0
        while not adding.done():
            assert label(server.client, plates(1, 1)[0]) == NAMES[1]
            meanwhile += not adding.done()
    assert adding.result().status_code == 200 and meanwhile > 3
    server.client.post("/undo")


def test_tokens_hosts_and_origins(server, path):
    def status(route, method="GET", token=server.tokens["full"], **headers):
        headers["Authorization"] = f"Bearer {token}"
        content = jpeg(plates(0, 1)[0]) if route == "/classify" else None
        return server.client.request(method, route, headers=headers, content=content).status_code

    document = server.client.get("/openapi.json").json()
    for route, operations in document["paths"].items():
        for method in operations:
            asked = route.format(example=1, item=1, dismissal=1)
            assert status(asked, method, "wrong") == (200 if route == "/health" else 401)
            if route not in ("/access", "/health", "/metrics", "/classify", "/classify/many"):
                assert status(asked, method, server.tokens["classify"]) == 403
    assert status("/classify", "POST", server.tokens["classify"]) == 200
    assert status("/classes", Host="rebound.example") == 403
    assert status("/classes", Origin="http://other.example") == 403
    assert status("/classes", Origin="http://127.0.0.1:1") == 403
    assert status("/classes", Origin=server.address) == 200
    assert server.client.get("/page/%2e%2e/tokens.py").status_code == 404
    for kind in ("tokens", "inbox"):
        assert Path(f"{path}.{kind}").stat().st_mode & 0o077 == 0


def begun_request(server, length):
    connection = socket.create_connection(("127.0.0.1", int(server.address.rpartition(":")[2])), 30)
    token = server.tokens["full"]
    head = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}"
    connection.sendall(f"POST /classify HTTP/1.1\r\n{head}\r\n\r\n".encode())
    return connection


def awaited(server, status, before_each_probe=lambda: None):
    for _ in range(200):
        before_each_probe()
        if (answer := server.client.get("/classes")).status_code == status:
            break
        time.sleep(0.05)
    return answer


def test_large_uploads_and_overload_are_refused(server):
    with begun_request(server, 10**9) as connection:  # before any of the body is sent
        assert connection.recv(20).startswith(b"HTTP/1.1 413")
    unannounced = iter([b'{"old": "', b"x" * 2 * 10**6, b'"}'])
    assert server.client.post("/classes/rename", content=unannounced).status_code == 413
    Image.new("1", (9000, 9000)).save(bomb := io.BytesIO(), "PNG")
    assert server.client.post("/classify", content=bomb.getvalue()).status_code == 413
    assert server.client.post("/classify/many", files=[("files", b"x")] * 501).status_code == 413
    with ExitStack() as held:
        for _ in range(MOST_REQUESTS - 1):
            held.enter_context(begun_request(server, 10))
        # A probe can take the last place for a moment, so each is preceded by one more request.
        answer = awaited(server, 503, lambda: held.enter_context(begun_request(server, 10)))
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
        assert server.client.get("/health").status_code == 200
    assert awaited(server, 200).status_code == 200


def test_stalled_uploads_lose_their_places(server):
    with ExitStack() as held:

        def stall():
            return held.enter_context(begun_request(server, 10**6))

        silent, *others = (stall() for _ in range(MOST_REQUESTS - 1))
        assert awaited(server, 503, stall).status_code == 503  # a probe may take the last place
        while not select.select(others[:1], [], [], 0.5)[0]:
            others[0].sendall(b"x")  # a trickle does no better
        assert silent.recv(12) == others[0].recv(12) == b"HTTP/1.1 408"
        assert awaited(server, 200).status_code == 200


def test_a_stalled_upload_does_not_keep_the_server_from_stopping(quick):
    with served(quick.path) as server, begun_request(server, 10):
        server.client.get("/classes")
        server.process.terminate()
        server.process.wait(STALL_SECONDS - 2)


def test_answers_go_on_while_a_change_waits_for_a_slow_reader(server, path):
    with closing(sqlite3.connect(path)) as reader, ThreadPoolExecutor(1) as pool:
        label(server.client, plates(1, 1)[0])
        reader.execute("BEGIN").execute("SELECT * FROM classes").fetchall()
        asked = {"label": NAMES[5], "group": "waited"}
        changing = pool.submit(server.client.post, "/classes/group", json=asked)
        try:
            for _ in range(10):
                time.sleep(0.1)
                content = jpeg(plates(1, 1)[0])
                assert server.client.post("/classify", content=content, timeout=20).is_success
            assert not changing.done()
        finally:
            reader.rollback()
    assert changing.result().is_success
    assert (
        server.client.post("/classify", content=jpeg(plates(5, 1)[0])).json()["group"] == "waited"
    )


def test_errors_hide_the_gallerys_path_and_nothing_else(quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick.path.rename("g")
    with served("g") as server:
        detail = server.client.post("/classify", content=b"text").json()["detail"]
        assert detail.startswith("the image: not an image")
        detail = server.client.put("/goal", json={"reject_unknown": 0.9}).json()["detail"]
        assert "images that belong to no class, and the gallery has 0; give" in detail


def test_the_page_and_the_listener_do_not_depend_on_the_system(quick, monkeypatch):
    def run(server, sockets):
        assert sockets[0].getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        script = TestClient(server.config.app, "http://localhost").get("/page/main.js")
        types.append(script.headers["content-type"])

    types = []
    mimetypes.add_type("text/plain", ".js")  # as some programs leave Windows' registry
    monkeypatch.setattr(uvicorn.Server, "run", run)
    app.serve(quick.path, "127.0.0.1", 0, (), False, None, lambda *_: None)
    assert types == ["text/javascript; charset=utf-8"]


@pytest.mark.parametrize("state", [None, "state"])
def test_what_is_removed_leaves_the_inbox_too(gallery, tmp_path, cli, state):
    (tmp_path / "state").mkdir()
    inbox = Inbox(Gallery(gallery.path, state=state and tmp_path / state).side_file(".inbox"))
    photo, other = (plate.resize((2400, 1200)) for plate in plates(7, 2))
    visited = photo.copy()
    visited.paste("black", (1000, 100, 1070, 170))  # the same scene, with a small animal in it
    ids = [inbox.put(Item(jpeg(image))) for image in (photo, other, visited)]
    gallery.add(jpeg(photo), "new")
    stored, *kept = (image.content for image in inbox.images(ids).values())
    pieces = [stored[start : start + 32] for start in range(0, len(stored), 32)]
    pieces = [piece for piece in pieces if len(piece) == 32 and piece not in b"".join(kept)]
    assert any(piece in inbox.path.read_bytes() for piece in pieces)
    cli("remove", gallery.path, "--label", "new", "--yes", *["--state", state] * bool(state))
    assert inbox.ids() == ids[1:]
    assert not any(piece in inbox.path.read_bytes() for piece in pieces)


def test_a_deleted_inbox_comes_back_private(tmp_path):
    inbox = Inbox(tmp_path / "inbox")
    inbox.put(Item(plates(0, 1)[0]))
    inbox.path.unlink()
    assert [inbox.put(Item(plates(1, 1)[0]))] == inbox.ids()
    assert inbox.path.stat().st_mode & 0o077 == 0


def test_collected_queries_and_tokens_survive_a_restart(gallery):
    before = gallery.path.read_bytes()
    with served(gallery.path, "--collect") as first:
        first.client.post("/classify/many", files=files([*plates(11, 5), plates(0, 1, seed=0)[0]]))
    assert gallery.path.read_bytes() == before
    with served(gallery.path) as second:
        assert second.tokens == first.tokens
        (heap,) = second.client.get("/inbox").json()
        assert heap["proposed"] and len(heap["items"]) == 5
        second.client.post("/inbox/assign", json={"items": heap["items"][:4], "label": "new"})
        assert [(h["label"], h["items"]) for h in second.client.get("/inbox").json()] == [
            ("new", heap["items"][4:])
        ]


def test_a_full_inbox_drops_its_oldest(tmp_path):
    inbox = Inbox(tmp_path / "inbox", most=3)
    ids = [inbox.put(Item(image)) for image in plates(0, 5)]
    assert inbox.ids() == ids[2:] and inbox.put(Item(plates(0, 5)[4])) == ids[4]


def test_a_port_in_use_is_explained(server, path, cli):
    done = cli("serve", path, "--port", server.address.rpartition(":")[2], expect=1)
    assert "try another --port" in done.stderr


def test_schemathesis_finds_no_server_error(quick, tmp_path):
    with served(quick.path) as server:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.address}/openapi.json",
        ]
        command += ["--header", f"Authorization: Bearer {server.tokens['full']}", "--seed", "0"]
        command += ["--checks", "not_a_server_error,response_schema_conformance"]
        # After these, every call would run SigLIP.
        command += ["--exclude-path-regex", "/classes/(describe|names)"]
        command += [
            "--max-examples",
            "15",
            "--phases",
            "coverage,fuzzing",
            "--request-timeout",
            "120",
        ]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300)
        assert done.returncode == 0, done.stdout[-4000:]
