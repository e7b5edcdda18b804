"""Drives headless Chromium through its DevTools protocol, over a pair of pipes."""

import json
import os
import select
import signal
import subprocess

FLAGS = [
    "--headless",
    "--no-sandbox",  # CI's containers can't make one.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
# Charts are drawn once they have been laid out.
SETTLE = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    def __init__(self, profile):
        # Chromium reads commands from descriptor 3 and answers on 4.
        self.process = subprocess.Popen(
            [
                "sh",
                "-c",
                'exec chromium "$@" 3<&0 4>&1 >/dev/null',
                "-",
                f"--user-data-dir={profile}",
                *FLAGS,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self.unread = b""
        self.events = []
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium does not answer"
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium has ended"
            self.unread += chunk
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        command = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while "id" not in (message := self.receive()):
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, width=1280, height=900, scheme="light"):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.run("0")

    def run(self, script):
        """Gives the value of the script's last expression, once the page has been drawn again."""
        answer = self.call(
            "Runtime.evaluate", expression=f"{{{script}}}", returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        self.call("Runtime.evaluate", expression=SETTLE, awaitPromise=True)
        return answer["result"].get("value")

    def each(self, selector, expression="node.innerText"):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => {expression})")

    def text(self, selector):
        return "\n".join(self.each(selector)).replace("\u00a0", " ")

    def click(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).click()")

    def complaints(self):
        """Exceptions, breaches of the page's policy, and any request other than for the page itself."""
        requests = self.seen("Network.requestWillBeSent")
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded") + requests[1:]
