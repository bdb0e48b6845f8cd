import io
import os
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest
from drawn import NAMES, plates
from PIL import Image

from seenbefore import ImageError
from seenbefore.images import decode, memory


def test_a_pixel_bomb_under_a_memory_cap_is_an_error_row(gallery, cli, tmp_path):
    def cap():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # each core takes buffers
        resource.setrlimit(resource.RLIMIT_DATA, (2**30 * 3 // 2,) * 2)

    (tmp_path / "in").mkdir()
    Image.new("1", (30_000, 30_000)).save(tmp_path / "in/bomb.png")
    plates(0, 1)[0].save(tmp_path / "in/good.png")
    done = cli("classify", gallery.path, "in", expect=1, preexec_fn=cap)
    assert "bomb.png: too large" in done.stdout and NAMES[0] in done.stdout


def test_decoders_share_one_budget(monkeypatch):
    Image.new("RGB", (1500, 1500)).save(png := io.BytesIO(), "PNG")
    Image.new("RGB", (1500, 1500)).save(webp := io.BytesIO(), "WEBP")
    running, most, as_shown = [], [], decode._as_shown

    def counted(*given):
        running.append(1)
        most.append(len(running))
        try:
            return as_shown(*given)
        finally:
            running.pop()

    monkeypatch.setattr(decode, "_as_shown", counted)
    monkeypatch.setattr(memory, "BUDGET", 1.5 * memory.USUAL_BYTES * 1500**2)
    with ThreadPoolExecutor(6) as pool:
        assert len(list(pool.map(decode.decode, [png.getvalue()] * 12))) == 12
    assert max(most) == 1
    with pytest.raises(ImageError, match="in this format"):
        decode.decode(webp.getvalue())
