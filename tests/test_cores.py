import pytest
from drawn import plates, save

from seenbefore import Gallery, SeenBeforeError, cores, use_threads
from seenbefore.encoders.graphs.dinov2 import DINOV2_SMALL
from seenbefore.encoders.spec import Shape

VERSION_1 = "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n"


@pytest.mark.parametrize(
    ("listing", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "max 100000\n"}, None),
        ("0::/a/b\n", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "300000 100000"}, 3),
        ("0::/path/on/the/host\n", {"cpu.max": "20000 100000"}, 1),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        (None, {}, None),
    ],
)
def test_a_containers_quota_is_read(tmp_path, listing, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": listing} if listing else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.quota(tmp_path) == expected


@pytest.mark.parametrize(("quota", "asked"), [(1, None), (None, 1), (4, 1)])
def test_the_encoder_keeps_to_the_limit(monkeypatch, quota, asked):
    monkeypatch.setattr(cores, "_present", lambda: 64)
    monkeypatch.setattr(cores, "quota", lambda _: quota)
    monkeypatch.setattr(cores, "_asked", asked)
    network = DINOV2_SMALL.network(Shape(28, 28), ["token1"])
    assert cores.cores() == network.lanes == 1
    assert network._compiled.get_property("INFERENCE_NUM_THREADS") == 1


def test_one_thread_gives_the_same_answers(gallery, cli, tmp_path):
    save(plates(0, 3) + plates(9, 3), tmp_path / "in")
    rows = cli("classify", gallery.path, "in", "--threads", 1, "--format", "csv").stdout
    usual = Gallery(gallery.path).classify(tmp_path / "in")
    assert [row.split(",")[1] for row in rows.splitlines()[1:]] == [a.label or "" for a in usual]
    on_ray = ["--threads", 1, "--ray", "local", "-o", "out"]
    assert "together" in cli("classify", gallery.path, "in", *on_ray, expect=2).stderr
    with pytest.raises(SeenBeforeError, match="1 or more"):
        use_threads(0)
