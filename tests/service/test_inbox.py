"""No image leaves the inbox unless the gallery has it, or a person has dismissed it."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from drawn import swatches
from served import files, jpeg

from seenbefore.editing.inbox import Inbox
from seenbefore.inputs.items import Item
from seenbefore.store.history import KEPT_CHANGES


@pytest.fixture
def client(shared_server, small):
    return shared_server.client


def put(client, images):
    return client.post("/inbox", files=files(images)).json()["items"]


def status(client):
    return client.get("/status").json()


def assign(client, items, label, **options):
    return client.post("/inbox/assign", json={"items": items, "label": label, **options}).json()


def test_what_is_refused_stays(client, small):
    taken, free = swatches(10, 2)
    small.add(jpeg(taken), "wren")
    items = put(client, [taken, free])
    report = assign(client, items, "mallard")
    assert (report["added"], len(report["conflicts"])) == ({"mallard": 1}, 1)
    assert status(client)["waiting"] == items[:1]
    assert assign(client, items, "mallard", move=True)["moved"][0]["label"] == "wren"
    assert status(client)["waiting"] == []
    small.undo()  # not through the server
    assert status(client)["waiting"] == items[:1]


def test_a_restored_backup_loses_no_image(client, small, tmp_path):
    small.backup(tmp_path / "backup")
    items = put(client, swatches(10, 4))
    assign(client, items[:2], "salmon")
    client.post("/inbox/dismiss", json={"items": items[2:3]})
    shutil.copy(tmp_path / "backup", small.path)
    assert status(client)["waiting"] == [*items[:2], items[3]]
    assign(client, items[3:], "trout")
    assert status(client)["undo"]["description"] == "add 1 image to 'trout'"


def test_copies_are_kept_only_while_they_can_come_back(client, small):
    def stored():
        status(client)
        with closing(sqlite3.connect(small.inbox().path)) as database:
            return database.execute("SELECT count(*) FROM items").fetchone()[0]

    items = put(client, swatches(10, KEPT_CHANGES + 5))
    assign(client, items[:3], "salmon")
    for item in items[3:]:
        client.post("/inbox/dismiss", json={"items": [item]})
    assert stored() == 3 + KEPT_CHANGES
    small.remove("wren")
    client.delete("/inbox/dismissed")
    assert stored() == 0 and status(client)["undo"] is None


def test_any_run_of_actions_is_undone_to_its_start(client, small):
    random, before = np.random.default_rng(0), small.info().classes
    items = put(client, swatches(10, 14))
    for _ in range(12):
        if not (waiting := status(client)["waiting"]):
            break
        chosen = random.choice(waiting, 2).tolist()
        if (label := random.choice(["wren", "new", None, "dismiss"])) == "dismiss":
            client.post("/inbox/dismiss", json={"items": chosen})
        else:
            assign(client, chosen, label)
        assert not {*chosen} & {*status(client)["waiting"]}
    while not (last := status(client)["undo"])["description"].startswith("add 25"):
        assert client.post(last["path"]).is_success
    assert (status(client)["waiting"], small.info().classes) == (items, before)


def test_dismissed_images_are_bounded_and_an_undo_pushes_out_nothing(tmp_path):
    inbox, images = Inbox(tmp_path / "inbox", most=3), map(Item, swatches(0, 10))
    rounds = []
    for _ in range(3):
        rounds.append([inbox.put(next(images)) for _ in range(3)])
        if len(rounds) < 3:
            inbox.dismissals.of_images(rounds[-1], None)
    assert inbox.dismissals.images() == rounds[1]
    inbox.dismissals.undo(inbox.dismissals.last_since(None).number)
    newest = inbox.put(next(images))
    assert inbox.ids() == [*rounds[1][1:], *rounds[2], newest]


def test_an_inbox_of_the_first_release_opens(swatch_gallery):
    inbox = swatch_gallery.inbox()
    with closing(sqlite3.connect(inbox.path)) as database, database:
        database.execute(
            """CREATE TABLE items (id INTEGER PRIMARY KEY AUTOINCREMENT,
            digest BLOB NOT NULL UNIQUE, name TEXT NOT NULL, file BLOB NOT NULL)"""
        )
        database.execute("INSERT INTO items VALUES (7, 'd', 'a.jpg', ?)", [jpeg(*swatches(9, 1))])
    inbox.settle(swatch_gallery.path)
    assert swatch_gallery.add(inbox.as_examples(inbox.ids()).values(), "new").added == {"new": 1}
