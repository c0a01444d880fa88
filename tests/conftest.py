from pathlib import Path

import pytest

import fundus_runtime  # noqa: F401  (turns off the libraries' telemetry before they load)


@pytest.fixture(scope="session")
def shared_data():
    """The real data sets, where they lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not here")
    return folder
