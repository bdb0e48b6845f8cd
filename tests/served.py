"""A real `seenbefore serve` on loopback."""

import io
import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx


@dataclass
class Server:
    link: str
    address: str
    tokens: dict
    client: httpx.Client  # with the full token
    process: subprocess.Popen


@contextmanager
def served(gallery, *options):
    command = [sys.executable, "-m", "seenbefore", "serve", gallery, "--port", "0", *options]
    log = Path(f"{gallery}.log")
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            link = process.stdout.readline().strip()
            assert link.startswith("http://127.0.0.1:"), log.read_text()
            address, tokens = (
                link.partition("/#")[0],
                json.loads(Path(f"{gallery}.tokens").read_text()),
            )
            headers = {"Authorization": f"Bearer {tokens['full']}"}
            limits = httpx.Limits(keepalive_expiry=1)  # well before the server hangs up
            with httpx.Client(
                base_url=address, headers=headers, timeout=120, trust_env=False, limits=limits
            ) as client:
                yield Server(link, address, tokens, client, process)
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text(), log.read_text()[-3000:]


def jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=95)
    return file.getvalue()


def files(images):
    return [("files", (f"{number}.jpg", jpeg(image))) for number, image in enumerate(images)]
