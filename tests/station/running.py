"""A station in its own process, started as a user would start it. The benchmark uses this too."""

import csv
import io
import re
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
from cameras.footage import eventually
from click.testing import CliRunner
from station.eyes import photograph

from fundus_edge.cli import main

COMMAND = [str(Path(sys.executable).with_name("fundus-edge")), "station"]


class RunningStation:
    def __init__(self, data, *options, port=0, prefix=(), **popen):
        self.data = Path(data)
        self._logs = tempfile.TemporaryDirectory()
        with Path(self._logs.name, "log").open("w") as log:
            command = [*prefix, *COMMAND, "--data", str(data), "--port", str(port), *map(str, options)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **popen)
        eventually(lambda: "To pair" in self.log() or self.process.poll() is not None, 60)
        found = re.search(r"https?://127\.0\.0\.1:(\d+)", self.log())
        assert found, self.log()
        self.url, self.port = found[0], int(found[1])
        self.token = (self.data / "token").read_text()
        self.client = self.new_client()

    def new_client(self):
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.url.startswith("https"):
            trust.load_verify_locations(self.data / "tls.pem")
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx.Client(base_url=self.url, headers=headers, verify=trust, timeout=60, trust_env=False)

    def log(self):
        return Path(self._logs.name, "log").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.client.close()
        self._logs.cleanup()


def run(*arguments):
    return CliRunner().invoke(main, ["station", *map(str, arguments)])


def start_exam(client, patient="P-1", **details):
    return client.post("/api/exams", json={"patient_id": patient, **details}).raise_for_status().json()["id"]


def upload(client, exam, content, eye="right", **fields):
    return client.post(f"/api/exams/{exam}/photos", files={"photo": content}, data={"eye": eye, **fields})


def whole_exam(client, patient="P-1", number=0, **details):
    """Both eyes of the patient whom `number` picks."""
    exam = start_exam(client, patient, **details)
    for eye in "right", "left":
        upload(client, exam, photograph(number, eye), eye).raise_for_status()
    return exam


def get(client, exam):
    return client.get(f"/api/exams/{exam}").raise_for_status().json()


def review(client, exam, urgency=None, ungradable=(), **eyes):
    """A verdict, in which an eye that is not named is healthy."""
    absent = dict.fromkeys(client.get("/api/station").json()["findings"], False)
    verdicts = {eye: eyes.get(eye, {}) for eye in ("right", "left")}
    verdict = {
        "doctor": "Dr. A",
        "decision": "refer" if urgency else "no_referral",
        "urgency": urgency,
        "eyes": {
            eye: {"dr_grade": said.get("dr_grade", 0), "findings": absent | said.get("findings", {})}
            for eye, said in verdicts.items()
        },
        "gradable": {photo["id"]: photo["id"] not in ungradable for photo in get(client, exam)["photos"]},
    }
    return client.put(f"/api/exams/{exam}/review", json=verdict)


def patients(client, **query):
    return [exam["patient_id"] for exam in client.get("/api/exams", params=query).raise_for_status().json()]


def table(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def holds(folder, content):
    return any(content in path.read_bytes() for path in folder.rglob("*") if path.is_file())
