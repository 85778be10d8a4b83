"""Headless Chromium, driven through its DevTools pipe."""

import base64
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile

from harness import TIMEOUT, eventually

QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server --remote-debugging-pipe"
).split() + ["--host-resolver-rules=MAP * ~NOTFOUND"]


class Browser:
    def __init__(self):
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        assert program, "chromium is not installed: run tools/setup test"
        self.home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = [*QUIET, f"--user-data-dir={self.home.name}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(TIMEOUT)
        with theirs:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "-", program, *flags],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.received, self.calls, self.session, self.events = b"", 0, {}, []
        page = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **page)
        self.call("Runtime.enable")
        self.call("Network.enable")
        self.resize(1280, 720)

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.socket.sendall(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self.received:
                more = self.socket.recv(1 << 20)
                assert more, "chromium has ended"
                self.received += more
            text, self.received = self.received.split(b"\0", 1)
            message = json.loads(text)
            if message.get("id") == self.calls:
                assert "result" in message, message
                return message["result"]
            self.events.append(message)

    def heard(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        loaded = f"location.href == '{path.as_uri()}' && document.readyState == 'complete'"
        eventually(lambda: self.evaluate(loaded), "the page has loaded")

    def point(self, x, y):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def click(self, x, y):
        self.point(x, y)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def type(self, text):
        self.call("Input.insertText", text=text)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.socket.close()
        self.home.cleanup()
