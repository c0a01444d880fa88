"""The station's promises, measured on loopback with the built-in model and copies of the sample photograph.

python benchmarks/station.py [upload] [list] [kills]

Its data lies in TMPDIR: point that at the disk that the station will use. `kills` takes a few minutes.
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from fundus_edge.station.database import Database
from fundus_runtime.bench.latency import summarise_latency
from fundus_runtime.screener import Screener

sys.path.remove(sys.path[0])  # the scripts here have the names of folders of tests
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from station.eyes import photograph
from station.kills import kill_during_work
from station.running import RunningStation, review, start_exam, upload, whole_exam

REPEATS, EXAMS, KILLS = 40, 50_000, 50


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def median(times: list[float]) -> str:
    latency = summarise_latency(times)
    low, high = latency.intervals["p50"]
    return f"{latency.p50:.1f} ms (95% interval {low:.1f} to {high:.1f}, n={len(times)})"


def uploads(data: Path) -> None:
    screener = Screener()
    with RunningStation(data) as station:
        for size in (640, 480), (1920, 1440), (4032, 3024):
            files = [photograph(number, "right", size=size) for number in range(REPEATS)]
            exams = [start_exam(station.client) for _ in files]
            bare = [milliseconds(partial(screener.screen, file)) for file in files]
            sent = []
            for exam, file in zip(exams, files, strict=True):
                sent.append(milliseconds(partial(upload, station.client, exam, file)))
                time.sleep(0.1)  # the station looks for dust after it has answered
            assert all(station.client.get(f"/api/exams/{exam}").json()["photos"] for exam in exams)
            print(f"{size[0]}x{size[1]}, {len(files[0]) / 1e6:.1f} MB")
            print(f"  bare screen       {median(bare)}\n  upload to result  {median(sent)}")
            print(f"  ratio of medians  {np.median(sent) / np.median(bare):.2f}")


def lists(data: Path) -> None:
    """The rows are copies of one real exam's, with two results and a verdict each, but other thumbnails."""
    with RunningStation(data) as station, closing(Database(data)) as database:
        review(station.client, whole_exam(station.client), "routine").raise_for_status()
        with database.writing() as connection:
            connection.executemany(
                "INSERT INTO exams SELECT NULL, ?1, 'P-' || ?1, 'p-' || ?1, created, decision, urgency,"
                " finished, reviewed, attended FROM exams WHERE number = 1",
                ((f"{number:06}",) for number in range(EXAMS - 1)),
            )
            connection.execute(
                "INSERT INTO photos SELECT NULL, e.id || eye, e.id, eye, sha256, file, p.created, p.decision,"
                " p.urgency, result, 0, notes, e.id || eye, shade + random() % 2000 / 100.0,"
                " middle + random() % 30, randomblob(length(thumbnail))"
                " FROM photos p, exams e WHERE e.number > 1"
            )
            connection.execute(
                "INSERT INTO details SELECT e.number, details FROM details, exams e WHERE e.number > 1"
            )
            connection.execute(
                "INSERT INTO changes SELECT NULL, e.id, e.id, NULL, c.created, author, field, was, now"
                " FROM changes c, exams e WHERE e.number > 1"
            )

        def timed(method: str, address: str) -> float:
            return milliseconds(lambda: station.client.request(method, address).raise_for_status())

        print(f"{EXAMS} exams")
        for name, address in {
            "the page's list": "/api/exams?limit=30",
            "the API's 1,000": "/api/exams",
            "the counts": "/api/counts",
            "a filter, no match": "/api/exams?limit=30&finished=false&from=2020-01-01",
            "search, oldest": "/api/exams?q=p-000000",
            "open an exam": "/api/exams/025000",
        }.items():
            print(f"  {name:18} {median([timed('GET', address) for _ in range(REPEATS)])}")
        files = [
            (start_exam(station.client), photograph(number, "right")) for number in range(1, REPEATS + 1)
        ]
        sent = [milliseconds(partial(upload, station.client, *one)) for one in files]
        print(f"  upload, back to back {median(sent)}")
        deletions = [timed("DELETE", f"/api/patients?patient_id=P-{number:06}") for number in range(20)]
        print(f"  delete a patient  {median(deletions)}")
        print(f"  export all as CSV {timed('GET', '/api/export.csv') / 1000:.1f} s (n=1)")


def kills(data: Path) -> None:
    done, lost = kill_during_work(data, KILLS, random.Random(0))
    print(f"{KILLS} kills: {lost} lost of {done['upload']} photographs and {done['correction']} corrections")


if __name__ == "__main__":
    parts = {"upload": uploads, "list": lists, "kills": kills}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](Path(folder, "data"))
