"""A station and a phone on two hosts: two network namespaces of this test's own, joined by a cable."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from cameras.footage import retina
from playwright.sync_api import expect
from station.browser import CHROMIUM, begin, chromium, tap
from station.running import COMMAND

STATION, PHONE = "192.0.2.1", "192.0.2.2"  # reserved for examples, and seen only within the two namespaces
FETCH = """
import httpx, ssl, sys
try:
    trust = ssl.create_default_context(cadata=sys.argv[2] or None)
    print(httpx.get(sys.argv[1], verify=trust, trust_env=False, timeout=30).status_code)
except httpx.TransportError as error:
    print(type(error).__name__, error)
"""


def output(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


@pytest.fixture
def hosts():
    """What to put before a command to run it on the station, and on the phone."""
    names = [f"fundus-{role}-{os.getpid()}" for role in ("station", "phone")]
    if not (CHROMIUM and shutil.which("ip")):
        pytest.skip("this needs Chromium and iproute2")
    with ExitStack() as stack:
        for name in names:
            if subprocess.run(["ip", "netns", "add", name], capture_output=True).returncode:
                pytest.skip("making a network namespace takes root")
            stack.callback(output, "ip", "netns", "delete", name)
        output(
            "ip", "-n", names[0], "link", "add", "wlan0", "type", "veth", "peer", "wlan0", "netns", names[1]
        )
        for name, address in zip(names, (STATION, PHONE), strict=True):
            output("ip", "-n", name, "address", "add", f"{address}/24", "dev", "wlan0")
            for link in "lo", "wlan0":
                output("ip", "-n", name, "link", "set", link, "up")
        yield [("ip", "netns", "exec", name) for name in names]


def test_a_phone_on_the_network_pairs_over_tls_screens_and_is_revoked(hosts, serve, data, tmp_path):
    on_station, on_phone = hosts

    def fetch(url, certificate=""):
        return output(*on_phone, sys.executable, "-c", FETCH, url, certificate).strip()

    def command(*arguments):
        return output(*on_station, *COMMAND, *arguments, "--data", data)

    with serve(prefix=on_station) as station:
        assert "refused" in fetch(f"http://{STATION}:{station.port}/")
    with serve("--lan", prefix=on_station) as station:
        url = f"https://{STATION}:{station.port}/"
        certificate = re.search("-----BEGIN CERTIFICATE.*", (data / "tls.pem").read_text(), re.S)[0]
        assert fetch(f"{url}api/exams", certificate) == "401"
        assert "CERTIFICATE_VERIFY_FAILED" in fetch(url)
        assert not fetch(url.replace("https", "http")).isdigit()

        link = re.search("https://.*", command("pair", "--name", "Room 2"))[0]
        assert link.startswith(url)
        (program := tmp_path / "chromium").write_text(
            f'#!/bin/sh\nexec {" ".join(on_phone)} {CHROMIUM} "$@"\n'
        )
        program.chmod(0o700)
        with chromium(tmp_path, [retina()], program, STATION) as browser:
            page, late = (browser.new_page(ignore_https_errors=True, has_touch=True) for _ in range(2))
            page.goto(link)
            begin(page, "P-1")
            tap(page, "Capture")
            expect(page.get_by_text("Saved. Now the patient’s left eye")).to_be_visible()
            late.goto(link)
            expect(late.get_by_text("wrong, used or too old")).to_be_visible()
            assert command("sessions").endswith("Room 2\n")
            command("revoke", "all")
            expect(page.get_by_text("Pair this device")).to_be_visible()
