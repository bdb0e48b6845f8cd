"""The service under load on loopback, beside the `classify` command on the same files."""

import argparse
import asyncio
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tasks import Task, copy_by_class, print_header, print_row

from seenbefore import Gallery

COMMAND = [sys.executable, "-m", "seenbefore"]
CLIENTS, FILES = 16, 2000


class Load:
    """Bare sockets, since the clients share the server's cores."""

    def __init__(self, link: str, bodies: list[bytes]) -> None:
        address, _, token = link.partition("/#token=")
        self.port, self.failed, self.stale, self.revision = int(address.rpartition(":")[2]), 0, 0, 0
        head = f"POST /classify HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
        self.requests = itertools.cycle(
            [f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body for body in bodies]
        )

    async def client(self, until: float) -> list[float]:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        latencies = []
        while (start := time.perf_counter()) < until:
            least = self.revision
            writer.write(next(self.requests))
            head = await reader.readuntil(b"\r\n\r\n")
            length = int(head.lower().partition(b"content-length:")[2].split()[0])
            answer = json.loads(await reader.readexactly(length))
            latencies.append(time.perf_counter() - start)
            self.failed += not head.startswith(b"HTTP/1.1 200")
            self.stale += answer.get("revision", least) < least
        writer.close()
        return latencies

    async def run(self, clients: int, seconds: float) -> np.ndarray:
        until = time.perf_counter() + seconds
        return np.concatenate(await asyncio.gather(*(self.client(until) for _ in range(clients))))


async def churn(load: Load, path: Path, images: list[Path], pid: int, seconds: float) -> list:
    """Another process adds and removes a class, over and over."""
    running, memory = asyncio.create_task(load.run(CLIENTS, seconds)), []
    changes = [
        ["add", path, *images, "--label", "passing"],
        ["remove", path, "--label", "passing", "-y"],
    ]
    for change in itertools.cycle(changes):
        if running.done():
            break
        process = await asyncio.create_subprocess_exec(*COMMAND, *change, stderr=subprocess.DEVNULL)
        load.failed += bool(await process.wait())
        load.revision = Gallery(path).info().revision
        memory.append(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 // 10**6)
    quarters = " ".join(str(round(part.mean())) for part in np.array_split(np.array(memory), 4))
    return [len(await running), len(memory), load.failed, load.stale, quarters]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--churn", type=float, default=120, help="seconds")
    options = parser.parse_args()
    task = Task.read(options.folder, 5)
    with tempfile.TemporaryDirectory() as scratch:
        path, files = Path(scratch, "gallery"), (task.queries * FILES)[:FILES]
        Gallery(path).add(copy_by_class(task.examples, Path(scratch, "examples")))
        start = time.perf_counter()
        subprocess.run(
            [*COMMAND, "classify", path, *files, "--format", "jsonl"],
            capture_output=True,
            check=True,
        )
        by_command = FILES / (time.perf_counter() - start)
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen([*COMMAND, "serve", path, "--port", "0"], **quiet) as server:
            try:
                load = Load(
                    server.stdout.readline().strip(), [p.read_bytes() for p in task.queries]
                )
                alone = asyncio.run(load.run(1, 5))
                served = len(asyncio.run(load.run(CLIENTS, 12))) / 12
                print_header(
                    "classify, images/s", "16 clients", "share, %", "one client's median, ms"
                )
                print_row(by_command, served, 100 * served / by_command, 1000 * np.median(alone))
                if options.churn:
                    print_header("requests", "changes", "failed", "stale", "MB in each quarter")
                    new = np.array(task.queries)[~task.known][:3].tolist()
                    print_row(*asyncio.run(churn(load, path, new, server.pid, options.churn)))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
