import os
import pty
import re
import subprocess
from contextlib import closing
from datetime import timedelta

import psutil
import pytest
from cameras.footage import jpeg, retina
from starlette.testclient import TestClient
from station.running import COMMAND, RunningStation, run, start_exam, upload

from fundus_edge.station import access
from fundus_edge.station.certificate import ensure_certificate
from fundus_edge.station.database import Database
from fundus_edge.station.errors import StationError


def new_code(client):
    return client.post("/api/pairings").json()["link"].rpartition("/")[2]


def paired(client):
    browser = TestClient(client.app)
    browser.post("/pair", json={"code": new_code(client), "name": "Android"}).raise_for_status()
    return browser


def bound_to(station):
    return {one.laddr.ip for one in psutil.Process(station.process.pid).net_connections() if not one.raddr}


def test_every_api_route_needs_credentials(client):
    stranger, token = TestClient(client.app), client.headers["Authorization"]
    routes = [route for route in client.app._app.routes if route.path.startswith("/api/")]
    assert {route.path for route in client.app._app.routes if route not in routes} == {"/", "/page", "/pair"}
    wrong = [
        {},
        {"Authorization": "Bearer "},
        {"Authorization": token[:-1]},
        {"Cookie": "fundus_edge_session=x"},
    ]
    for route in routes:
        for method in route.methods:
            assert {stranger.request(method, route.path, headers=one).status_code for one in wrong} == {401}
    assert "default-src 'self'" in stranger.get("/").headers["Content-Security-Policy"]


def test_a_code_pairs_one_browser_until_it_is_revoked(client):
    browser, code = TestClient(client.app), new_code(client)
    cookie = browser.post("/pair", json={"code": code}).headers["Set-Cookie"].lower()
    assert "httponly" in cookie
    assert "samesite=strict" in cookie
    assert TestClient(client.app).post("/pair", json={"code": code}).status_code == 401
    other, spare = paired(client), new_code(browser)
    [own] = [session["id"] for session in browser.get("/api/sessions").json() if session["current"]]
    client.delete(f"/api/sessions/{own}").raise_for_status()
    assert (browser.get("/api/exams").status_code, other.get("/api/exams").status_code) == (401, 200)
    assert browser.post("/pair", json={"code": spare}).status_code == 401


def test_a_phone_has_a_name_and_a_last_use_and_signs_its_changes(client, data):
    phone, code = (
        TestClient(client.app),
        client.post("/api/pairings", json={"name": "Room 2"}).json()["link"][-32:],
    )
    phone.post("/pair", json={"code": code, "name": "Android"})
    with closing(Database(data)) as database:
        database.rows("UPDATE sessions SET used = '2020-01-01T00:00:00+00:00'")
    [session] = client.get("/api/sessions").json()
    assert (session["name"], session["used"][:4]) == ("Room 2", "2020")
    client.patch(f"/api/sessions/{session['id']}", json={"name": "Room 3"}).raise_for_status()
    [change] = phone.patch(f"/api/exams/{start_exam(client)}", json={"age": 40}).json()["changes"]
    assert change["author"] == "Room 3"
    assert client.get("/api/sessions").json()[0]["used"] >= session["created"]


def test_codes_and_sessions_expire(client, monkeypatch):
    browser, code = paired(client), new_code(client)
    monkeypatch.setattr(access, "CODE_LIFE", timedelta(seconds=-5))
    monkeypatch.setattr(access, "SESSION_LIFE", timedelta(seconds=-5))
    assert browser.post("/pair", json={"code": code}).status_code == 401
    assert browser.get("/api/exams").status_code == 401


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://testserver:81"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}],
)
def test_another_sites_page_cannot_use_a_paired_browser(client, headers):
    browser, body = paired(client), {"patient_id": "P"}
    assert browser.post("/api/exams", json=body, headers=headers).status_code == 403
    assert browser.get("/api/export.csv", headers=headers).status_code == 403
    assert browser.post("/pair", json={"code": new_code(client)}, headers=headers).status_code == 403
    assert browser.post("/api/exams", json=body, headers={"Origin": "http://testserver"}).status_code == 200


def test_an_emptied_token_lets_nobody_in(open_station, data):
    open_station()
    (data / "token").write_text("\n")
    with pytest.raises(StationError, match="no usable token"):
        open_station()


def test_a_folder_that_all_users_share_is_left_alone(open_station, data):
    data.mkdir()
    data.chmod(0o1777)
    with pytest.raises(StationError, match="All users share"):
        open_station()
    assert (data.stat().st_mode & 0o7777, list(data.iterdir())) == (0o1777, [])


def test_by_default_it_is_on_loopback_private_and_discreet(data):
    data.mkdir(0o777)
    with RunningStation(data, umask=0) as station:
        exam = start_exam(station.client, "Secret Name")
        photo = upload(station.client, exam, ("Secret.jpg", jpeg(retina()))).json()
        upload(station.client, exam, ("Secret.jpg", b"Secret"))
        station.client.get(f"/api/photos/{photo['id']}/overlay").raise_for_status()
        station.client.get("/api/exams?q=Secret")
        assert upload(station.client, exam, bytes(65 << 20)).status_code == 413
        assert bound_to(station) == {"127.0.0.1"}
        assert [path for path in (data, *data.rglob("*")) if path.stat().st_mode & 0o077] == []
        assert not re.search(f"Secret|{exam}|{station.token}|#/pair", station.log())
        second = subprocess.run([*COMMAND, "--data", data, "--port", str(station.port)], capture_output=True)
        assert (second.returncode, b"Choose another --port" in second.stderr) == (1, True)


def test_on_the_lan_it_serves_tls_and_the_command_pairs_and_revokes(data):
    with RunningStation(data, "--lan") as station, station.new_client() as phone:
        assert (station.url[:5], bound_to(station)) == ("https", {"0.0.0.0"})
        del phone.headers["Authorization"]
        assert phone.get("/api/exams").status_code == 401
        printed = run("pair", "--data", data).stdout
        assert "█" in printed
        code = re.search(f"{station.url}/#/pair/(.+)", printed)[1]
        assert (
            "Secure"
            in phone.post("/pair", json={"code": code, "name": "\x1b[2JiPhone"}).headers["Set-Cookie"]
        )
        assert phone.get("/api/exams").json() == []
        assert run("sessions", "--data", data).stdout.endswith("  [2JiPhone\n")
        assert run("revoke", "all", "--data", data).stdout == "Revoked: 1.\n"
        assert phone.get("/api/exams").status_code == 401


def test_in_a_terminal_it_prints_a_pairing_link(data):
    ours, theirs = pty.openpty()
    with subprocess.Popen([*COMMAND, "--data", data, "--port", "0"], stdout=theirs) as process:
        os.close(theirs)
        with os.fdopen(ours) as terminal:
            try:
                assert re.fullmatch(
                    r"http://127.0.0.1:\d+/#/pair/\w{32}\n", [next(terminal) for _ in range(4)][3]
                )
            finally:
                process.terminate()


def test_the_certificate_changes_only_for_a_new_address(tmp_path):
    first, moved, back = (
        ensure_certificate(tmp_path, [address]).read_bytes()
        for address in ("127.0.0.1", "127.0.0.2", "127.0.0.1")
    )
    assert first != moved == back
