import shutil
import sqlite3
from contextlib import closing

import pytest
from damage import flip
from drawn import NAMES, patch, plates, save
from PIL import Image

from seenbefore import Gallery
from seenbefore.encoders.embedder import Embedder


def test_the_cache_embeds_only_what_is_new_or_changed(gallery, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "seenbefore.encoders.embedding_cache.cache_folder", lambda: tmp_path / "cache"
    )
    paths, embedded, embed = save(plates(0, 4), tmp_path / "in"), [], Embedder._outputs
    first = list(gallery.classify(paths, cache=True))
    monkeypatch.setattr(Embedder, "_outputs", lambda *a: embedded.append(1) or embed(*a))
    assert list(Gallery(gallery.path).classify(paths, cache=True)) == first
    assert [row.label for row in gallery.discover(paths, cache=True).rows] == [NAMES[0]] * 4
    assert not embedded
    plates(1, 1)[0].save(paths[0])
    assert next(gallery.classify(paths[:1], cache=True)).nearest == NAMES[1]
    gallery.tune(encoder="efficientnet-b0")
    assert list(gallery.classify(paths, cache=True)) == list(gallery.classify(paths))


QUERIES = [patch(seed) for seed in (0, 4, 8, 50)]


def answers(gallery, queries=QUERIES, **options):
    rows = Gallery(gallery.path).classify(queries, **options)
    return [(a.label, a.nearest, round(a.score, 4), a.example) for a in rows]


@pytest.mark.parametrize("harm", ["value", "text", "cut", "noise"])
def test_a_damaged_cache_costs_only_time(quick, tmp_path, monkeypatch, harm):
    monkeypatch.setattr(
        "seenbefore.encoders.embedding_cache.cache_folder", lambda: tmp_path / "cache"
    )
    paths = save(list(map(Image.fromarray, QUERIES)), tmp_path / "in", ".png")
    before, cache = answers(quick, paths, cache=True), tmp_path / "cache" / "vectors.sqlite"
    with closing(sqlite3.connect(cache)) as database:
        if harm == "text":
            database.execute("UPDATE vectors SET value = 'text'")
            database.commit()
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    if harm == "value":
        flip(cache, "vectors", "value", "rowid = 1", -100, 0x40)
    elif harm != "text":
        content = shutil.move(cache, tmp_path / "whole").read_bytes()
        cache.write_bytes(content[:5000] if harm == "cut" else content[::-1])
    for _ in range(2):
        assert answers(quick, paths, cache=True) == before
