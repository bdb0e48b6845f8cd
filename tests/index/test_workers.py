"""The processes that feed a GPU. Here they run a tiny encoder on the CPU."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import wait

import loky
import pytest
from drawn import patch, save
from PIL import Image

from seenbefore.index import workers
from seenbefore.index.loader import Loader

SOON = {"TIMED_IMAGES": 4, "LEAST_RATE": 1e-3, "FEWEST_LEFT": 10, "CHUNK": 7}


@pytest.fixture
def files(tmp_path):
    save([Image.fromarray(patch(n)) for n in range(60)], folder := tmp_path / "queries")
    (folder / "55-damaged.jpg").write_text("no image")
    return folder


@pytest.fixture
def shared(monkeypatch):
    """Turns workers on, and gives the list of the images that this process answers itself."""

    def start():
        own, answer, submit = [], Loader.answer, loky.ProcessPoolExecutor.submit

        def awaited(pool, work, chunk):  # or this process would be done before they are ready
            wait([future := submit(pool, work, chunk)])
            return future

        for name, value in SOON.items():
            monkeypatch.setattr(workers, name, value)
        for module in ("seenbefore.index.workers", "seenbefore.gallery"):
            monkeypatch.setattr(f"{module}.worker_count", lambda: 2)
        monkeypatch.setattr(loky.ProcessPoolExecutor, "submit", awaited)
        monkeypatch.setattr(Loader, "answer", lambda *given: own.append(1) or answer(*given))
        return own

    return start


def test_workers_give_the_same_answers_in_order_and_end_with_the_run(quick, files, shared):
    alone, own = list(quick.classify(files, top=2)), shared()
    assert list(quick.classify(files, top=2)) == alone
    assert len(own) == SOON["TIMED_IMAGES"]
    assert sum(bool(each.error) for each in alone) == 1
    assert not multiprocessing.active_children()


def test_a_run_goes_on_alone_when_its_workers_die(quick, files, shared):
    alone, own, answers = list(quick.classify(files)), shared(), []
    for answer in quick.classify(files):
        answers.append(answer)
        for worker in multiprocessing.active_children():
            worker.terminate()
    assert answers == alone
    assert len(own) > SOON["TIMED_IMAGES"]


def test_workers_do_not_answer_from_a_later_revision(quick, files, shared):
    alone = list(quick.classify(files))
    shared()
    answers = quick.classify(files)
    first = next(answers)
    quick.rename("a", "renamed")
    assert [first, *answers] == alone


def test_workers_leave_a_script_without_a_main_guard_alone(quick, files, tmp_path):
    (script := tmp_path / "script.py").write_text(f"""
import seenbefore.gallery, seenbefore.index.workers as workers
vars(workers).update({SOON}, worker_count=lambda: 2)
seenbefore.gallery.worker_count = workers.worker_count
print("started", flush=True)
answers = seenbefore.Gallery({str(quick.path)!r}).classify([{str(files)!r}] * 100)
print(len(list(answers)))
""")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout.split(), done.stderr) == (["started", "6100"], "")
