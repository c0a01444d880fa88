from contextlib import ExitStack, closing
from functools import cache

import pytest
from cameras.footage import retina
from starlette.testclient import TestClient
from station.browser import CHROMIUM, chromium
from station.eyes import model
from station.running import RunningStation

from fundus_edge.station.access import station_token
from fundus_edge.station.app import create_app
from fundus_edge.station.database import Database
from fundus_runtime.bundle import save_bundle
from fundus_runtime.screener import Screener


@cache
def _screener(*positive):
    return Screener(model(*positive))


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def open_station(data):
    """Opens a client, with the token, on a station whose model finds just the named signals."""
    with ExitStack() as stack:

        def opened(*positive, folder=data, camera=None):
            database = stack.enter_context(closing(Database(folder, create=True)))
            app = create_app(database, _screener(*positive), lambda: ["http://testserver/"], camera)
            headers = {"Authorization": f"Bearer {station_token(database)}"}
            return stack.enter_context(TestClient(app, headers=headers))

        yield opened


@pytest.fixture
def client(open_station):
    return open_station()


@pytest.fixture
def serve(tmp_path, data):
    """Starts a station in its own process, on the same folder as `open_station`."""

    def served(*options, positive=(), **more):
        save_bundle(model(*positive), tmp_path / "model.fundus", overwrite=True)
        return RunningStation(data, "--model", tmp_path / "model.fundus", *options, **more)

    return served


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("Chromium is not on the PATH")
    with chromium(tmp_path_factory.mktemp("camera"), [retina(7)] * 20 + [retina()] * 12) as browser:
        yield browser
