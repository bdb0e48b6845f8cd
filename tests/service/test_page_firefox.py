"""The review page in Debian's Firefox, which Playwright cannot drive, over WebDriver BiDi."""

import itertools
import json
import subprocess
import time
from contextlib import contextmanager

from browsers import program
from drawn import save, swatches
from served import files
from websockets.sync.client import connect

ENTER = "\ue006"


class Tab:
    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self._ask("session.new", capabilities={})
        self._context = self._ask("browsingContext.create", type="tab")["context"]

    def _ask(self, method, **given):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": given}))
        answer = json.loads(self._socket.recv(120))
        assert answer["type"] == "success", answer
        return answer["result"]

    def do(self, method, **given):
        return self._ask(method, context=self._context, **given)

    def find(self, css, text=""):
        """Waits for it, and scrolls it into view."""
        script = f"""(found => (found?.scrollIntoView({{block: "center"}}), found))(
            [...document.querySelectorAll({json.dumps(css)})].find((each) =>
                each.checkVisibility() && each.textContent.includes({json.dumps(text)})))"""
        asked = {"expression": script, "target": {"context": self._context}, "awaitPromise": False}
        for _ in range(600):
            if node := self._ask("script.evaluate", **asked)["result"].get("sharedId"):
                return {"sharedId": node}
            time.sleep(0.1)
        raise AssertionError(f"no {css} with {text!r}")

    def click(self, css, text="", drag=0):
        origin = {"type": "element", "element": self.find(css, text)}
        to = [{"type": "pointerMove", "x": n, "y": n, "origin": origin} for n in (0, drag)]
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._act("pointer", [to[0], down, to[1], up])

    def type(self, text):
        self._act("key", [{"type": t, "value": key} for key in text for t in ("keyDown", "keyUp")])

    def choose(self, paths):
        self.do("input.setFiles", element=self.find("[type=file]"), files=list(map(str, paths)))

    def _act(self, kind, actions):
        self.do("input.performActions", actions=[{"type": kind, "id": kind, "actions": actions}])


@contextmanager
def firefox(profile):
    profile.mkdir()
    address = profile / "WebDriverBiDiServer.json"
    command = [program("firefox-esr"), "--headless", "--remote-debugging-port", "0"]
    with subprocess.Popen([*command, "--no-remote", "--profile", profile]) as process:
        try:
            while not (address.exists() and address.read_text()):
                assert process.poll() is None
                time.sleep(0.1)
            url = "ws://{ws_host}:{ws_port}/session".format(**json.loads(address.read_text()))
            with connect(url, proxy=None, max_size=None) as socket:
                yield Tab(socket)
        finally:
            process.kill()


def test_each_view_works_in_firefox(shared_server, small, tmp_path):
    shared_server.client.post("/inbox", files=files(swatches(10, 6)))
    with firefox(tmp_path / "profile") as tab:
        tab.do("browsingContext.navigate", url=shared_server.link, wait="complete")
        tab.choose(paths := save(swatches(2, 1), tmp_path))
        tab.find("h2.known", "mallard")
        tab.find("[alt='Heat map']")
        tab.click("button", "Clear")
        tab.click("label", "whole scenes")
        tab.choose(paths)
        tab.click(".scene img", drag=60)
        tab.find("h2", "1 subject")

        tab.click("a", "Inbox")
        tab.find("article:focus", "A new class?")
        tab.type(f"salmon{ENTER}")
        tab.find(".notice.good", "Added 6 images to salmon")
        tab.click("a", "Quality")
        tab.find("p", "Nothing looks wrong")
        tab.click("a", "Classes")
        tab.click(".tile", "salmon")
        tab.click("dialog .undo", "add 6 images to 'salmon'")
        tab.find("body:not(:has(dialog)) #waiting", "6")
    assert len(small.classes()) == 5
