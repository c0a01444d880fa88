"""Debian's Firefox, driven by its Marionette protocol: Playwright drives only its own build."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

from cameras.footage import eventually

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,  # so it reaches only the tests' own host, by its number
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "permissions.default.persistent-storage": 1,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


class StaleElement(Exception):
    pass


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read()
        self.send("WebDriver:NewSession")
        self.send("WebDriver:SetTimeouts", implicit=60_000, script=60_000)

    def send(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, answer = self._read()
        if error and error["error"] == "stale element reference":
            raise StaleElement(error["message"])
        assert not error, error
        return answer and answer.get("value")

    def find(self, selector):
        """It waits for the element to come."""
        return self.send("WebDriver:FindElement", using="css selector", value=selector)[_ELEMENT]

    def click(self, selector):
        self._on(selector, "WebDriver:ElementClick")

    def type(self, selector, text):
        self._on(selector, "WebDriver:ElementSendKeys", text=str(text))

    def text(self, selector):
        return self._on(selector, "WebDriver:GetElementText")

    def _on(self, selector, command, **parameters):
        """The page may draw an element anew just after it is found. Nothing was done to it then."""
        for _ in range(10):
            with suppress(StaleElement):
                return self.send(command, id=self.find(selector), **parameters)
        raise StaleElement(selector)

    def _read(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@contextmanager
def firefox(folder, url):
    """Its profile and its downloads are in `folder`."""
    (profile := folder / "firefox").mkdir(exist_ok=True)
    preferences = _PREFERENCES | {"browser.download.dir": str(folder)}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    (announced := profile / "MarionetteActivePort").unlink(missing_ok=True)
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"HOME": str(folder)}, **quiet) as process:
        try:
            port = int(eventually(lambda: announced.exists() and announced.read_text(), 120))
            with socket.create_connection(("127.0.0.1", port), 120) as link, link.makefile("rwb") as stream:
                browser = Firefox(stream)
                browser.send("WebDriver:Navigate", url=url)
                yield browser
                browser.send("Marionette:Quit", flags=["eForceQuit"])
                process.wait(60)
        finally:
            process.kill()
