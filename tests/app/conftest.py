import pytest
from app import phones
from playwright.sync_api import sync_playwright
from station.browser import CHROMIUM

from fundus_edge import build_app


@pytest.fixture(scope="session")
def hosted(tmp_path_factory):
    """A host's folder, with the site under clinic/."""
    folder = tmp_path_factory.mktemp("host")
    build_app(phones.bundle(), out=folder / "clinic")
    return folder


@pytest.fixture(scope="module")
def driver():
    if not CHROMIUM:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as driver:
        yield driver


@pytest.fixture(scope="module")
def page(driver, hosted, tmp_path_factory):
    """One phone for a module's tests."""
    folder = tmp_path_factory.mktemp("phone")
    with phones.host(hosted) as server, phones.phone(driver, folder, f"{server.url}clinic/") as page:
        assert phones.installed(page) == "ready"
        yield page
