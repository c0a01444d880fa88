"""Kill a station again and again while phones upload and correct. The benchmark uses this too."""

import hashlib
import itertools
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import httpx
from cameras.footage import eventually
from station.eyes import photograph
from station.running import RunningStation, get, start_exam, upload


@dataclass
class Phone:
    """It works on one exam, and notes what the station has acknowledged of it."""

    exam: str
    facts: dict = field(default_factory=dict)  # by (photograph id or None, field)
    unanswered: object = None  # the request that the kill interrupted
    counts: Counter = field(default_factory=Counter)

    def work(self, client, numbers, random):
        try:
            while True:
                self.unanswered = self._upload(photograph(next(numbers)), random.choice(["right", "left"]))
                self.unanswered(client)
                for _ in range(8):  # they are quicker, and about as many kills should fall in them
                    self.unanswered = self._correction(random)
                    self.unanswered(client)
        except httpx.TransportError:
            return

    def _upload(self, content, eye):
        def send(client):
            photo = upload(client, self.exam, content, eye).raise_for_status().json()
            said = {"eye": eye, "withdrawn": False, "sha256": hashlib.sha256(content).hexdigest()}
            self._note("upload", photo["id"], said | {"findings": photo["findings"]})

        return send

    def _correction(self, random):
        photo = random.choice([photo for photo, name in self.facts if name == "eye"])
        other = "left" if self.facts[photo, "eye"] == "right" else "right"
        photo, fields = random.choice(
            [
                (photo, {"eye": other}),
                (photo, {"withdrawn": not self.facts[photo, "withdrawn"]}),
                (None, {"patient_id": f"P-{random.random()}"}),
            ]
        )

        def send(client):
            address = f"/api/photos/{photo}" if photo else f"/api/exams/{self.exam}"
            client.patch(address, json=fields).raise_for_status()
            self._note("correction", photo, fields)

        return send

    def _note(self, kind, photo, fields):
        self.facts |= {(photo, name): value for name, value in fields.items()}
        self.counts[kind] += 1

    def lost(self, client):
        """Repeat the interrupted request, as a phone would, and count the facts that the station lacks."""
        self.unanswered(client)
        exam = get(client, self.exam)
        kept = {photo["id"]: photo for photo in exam["photos"] + exam["withdrawn"]}
        assert len(kept) == self.counts["upload"], "a retry made a duplicate, or a photograph is gone"
        assert len(exam["changes"]) == self.counts["correction"], "the trail and the corrections differ"
        [listed] = client.get("/api/exams", params={"q": self.exam}).json()
        assert listed.items() <= exam.items(), "the list and the exam disagree"
        for photo in kept.values():
            photo["sha256"] = hashlib.sha256(
                client.get(f"/api/photos/{photo['id']}/original").content
            ).hexdigest()
        return sum(
            (kept[photo] if photo else exam)[name] != value for (photo, name), value in self.facts.items()
        )


def kill_during_work(data, kills, random):
    """Gives the uploads and corrections that were acknowledged before a kill, and how many were lost."""
    phones, numbers = [], itertools.count()
    for _ in range(kills):
        with ThreadPoolExecutor() as pool, RunningStation(data) as station:
            busy = [Phone(start_exam(station.client)) for _ in range(2)]
            clients = [station.new_client() for _ in busy]
            jobs = [
                pool.submit(one.work, own, numbers, random) for one, own in zip(busy, clients, strict=True)
            ]
            steps = random.randrange(2, 20)
            eventually(lambda busy=busy, steps=steps: all(one.counts.total() >= steps for one in busy), 60)
            time.sleep(random.uniform(0, 0.1))
            station.kill()
            for job, client in zip(jobs, clients, strict=True):
                job.result()
                client.close()
            phones += busy
    acknowledged = sum((phone.counts for phone in phones), Counter())
    with RunningStation(data) as station:
        return acknowledged, sum(phone.lost(station.client) for phone in phones)
