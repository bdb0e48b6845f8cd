"""Seconds for each job, through each interface, on a small and a ten times larger drawn set.

A command is a whole process. Python calls share one, and so do HTTP requests. It needs httpx.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
from scale import timed
from tasks import print_header, print_row

from seenbefore import Gallery
from seenbefore.synthetic import write_plates

SIZES = (20, 200)  # classes, of six examples and three test images
FILES_IN_A_REQUEST = 300


class Inputs:
    def __init__(self, classes: int, folder: Path) -> None:
        write_plates(folder, classes, 0, 6, 3, family_size=2, seed=11)
        self.folder, self.train, self.test = folder, folder / "train", folder / "test"
        self.first, self.second = (path.name for path in sorted(self.test.iterdir())[:2])
        self.queries = sorted(self.test.glob("*/*"))
        self.new = self.queries[-3:]


def by_command(given: Inputs) -> dict[str, float]:
    out, test, second = given.folder / "command", given.test, given.second
    gallery = out / "gallery"
    commands = {
        "--help": ["--help"],
        "add": ["add", gallery, given.train],
        "info": ["info", gallery],
        "classify one": ["classify", gallery, given.queries[0]],
        "classify all": ["classify", gallery, test],
        "explain one": ["explain", gallery, given.queries[0], "-o", out / "why.png"],
        "discover": ["discover", gallery, test],
        "audit": ["audit", gallery],
        "evaluate, with report": ["evaluate", gallery, test, "--report", out / "report.html"],
        "tune": ["tune", gallery],
        "backup": ["backup", gallery, given.folder / "served"],
        "add a class": ["add", gallery, *given.new, "--label", "new"],
        "rename": ["rename", gallery, given.first, "renamed"],
        "merge": ["merge", gallery, "renamed", "--into", second],
        "undo": ["undo", gallery],
        "move": ["move", gallery, "1", "--to", second],
        "remove": ["remove", gallery, "--label", second, "--yes"],
        "export": ["export", gallery, out / "exported"],
    }
    return {name: timed(*arguments)[0] for name, arguments in commands.items()}


def in_python(given: Inputs) -> dict[str, float]:
    out, test, second = given.folder / "python", given.test, given.second
    gallery = Gallery(out / "gallery")
    return clocked(
        {
            "add": lambda: gallery.add(given.train),
            "info": gallery.info,
            "(loading)": gallery.prepare,
            "classify one": lambda: gallery.classify_one(given.queries[0]),
            "classify all": lambda: list(gallery.classify(test)),
            "explain one": lambda: gallery.explain(given.queries[0]).save(out / "why.png"),
            "discover": lambda: gallery.discover(test),
            "audit": gallery.audit,
            "evaluate, with report": lambda: gallery.evaluate(test).write_report(out / "r.html"),
            "tune": gallery.tune,
            "backup": lambda: gallery.backup(out / "copy"),
            "add a class": lambda: gallery.add(given.new, "new"),
            "rename": lambda: gallery.rename(given.first, "renamed"),
            "merge": lambda: gallery.merge("renamed", second),
            "undo": gallery.undo,
            "move": lambda: gallery.move(1, second),
            "remove": lambda: gallery.remove(second),
            "export": lambda: gallery.export(out / "exported"),
        }
    )


def over_http(given: Inputs) -> dict[str, float]:
    """On the backup that `by_command` made."""
    command = [sys.executable, "-m", "seenbefore", "serve", given.folder / "served", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address, _, token = server.stdout.readline().decode().strip().partition("/#token=")
            hooks = {"response": [httpx.Response.raise_for_status]}
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(
                base_url=address, headers=headers, timeout=600, trust_env=False, event_hooks=hooks
            ) as client:
                return clocked(requests(client, given))
        finally:
            server.terminate()


def requests(client: httpx.Client, given: Inputs) -> dict[str, Callable[[], Any]]:
    def files(paths: list[Path]) -> list[tuple[str, bytes]]:
        return [("files", path.read_bytes()) for path in paths]

    def in_parts(route: str) -> None:
        for start in range(0, len(given.queries), FILES_IN_A_REQUEST):
            post(route, files=files(given.queries[start : start + FILES_IN_A_REQUEST]))

    post, one, second = client.post, given.queries[0].read_bytes(), given.second
    return {
        "info": lambda: client.get("/info"),
        "classify one": lambda: post("/classify", content=one),
        "classify all": lambda: in_parts("/classify/many"),
        "explain one": lambda: post("/explain", files={"file": one}),
        "discover": lambda: in_parts("/discover"),
        "audit": lambda: client.get("/audit"),
        "add a class": lambda: post("/examples", files=files(given.new), data={"label": "new"}),
        "rename": lambda: post("/classes/rename", json={"old": given.first, "new": "renamed"}),
        "merge": lambda: post("/classes/merge", json={"labels": ["renamed"], "into": second}),
        "undo": lambda: post("/undo"),
        "move": lambda: post("/examples/move", json={"examples": [1], "to": second}),
        "remove": lambda: client.delete("/classes", params={"label": second}),
    }


def clocked(jobs: dict[str, Callable[[], Any]]) -> dict[str, float]:
    seconds = {}
    for name, job in jobs.items():
        start = time.perf_counter()
        job()
        seconds[name] = time.perf_counter() - start
    return seconds


def main() -> None:
    ways = {"command": by_command, "Python": in_python, "HTTP": over_http}
    with tempfile.TemporaryDirectory() as scratch:
        sets = [Inputs(classes, Path(scratch, str(classes))) for classes in SIZES]
        columns = {
            f"{name}, {classes}": way(given)
            for name, way in ways.items()
            for classes, given in zip(SIZES, sets, strict=True)
        }
    print_header("seconds", *columns)
    for job in next(iter(columns.values())):
        print_row(job, *(f"{each[job]:.2f}" if job in each else "" for each in columns.values()))


if __name__ == "__main__":
    main()
