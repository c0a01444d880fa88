import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from fundus_runtime.builtin import BUILTIN_BUNDLE, SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import load_bundle
from fundus_runtime.screener import Screener

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(scope="module")
def result():
    return Screener().screen(SAMPLE_PHOTOGRAPH)


def litert_only(photograph):
    hidden = "import sys, runpy; sys.modules.update(fundus_runtime=None, fundus_edge=None)"
    code = f"{hidden}; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    command = [sys.executable, "-c", code, EXAMPLES / "litert_only.py", BUILTIN_BUNDLE, photograph]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_the_standalone_example_comes_close_to_the_screener(result):
    expected = {name: answer.probability for name, answer in result.findings.items()}
    assert litert_only(SAMPLE_PHOTOGRAPH)["findings"] == pytest.approx(expected, abs=0.1)


def test_the_standalone_example_does_not_clear_noise(tmp_path):
    cv2.imwrite(
        str(tmp_path / "noise.png"),
        np.random.default_rng(0).integers(256, size=(400, 400, 3), dtype=np.uint8),
    )
    assert litert_only(tmp_path / "noise.png")["decision"] != "no_referral"


def test_reference_tensors_are_those_of_a_real_screen(result, tmp_path):
    folder = tmp_path / "reference"
    subprocess.run([sys.executable, EXAMPLES / "reference_tensors.py", folder], check=True)
    index = json.loads((folder / "reference.json").read_text())["tensors"]
    tensors = {
        name: np.fromfile(folder / f"{name}.bin", one["dtype"]).reshape(one["shape"])
        for name, one in index.items()
    }
    assert np.array_equal(tensors["fundus.input"][0], tensors["fundus.prepared"].astype(int) - 128)
    written = {
        f"{network['name']}/{score}": tensors[f"{network['name']}.scores"][channel]
        for network in json.loads((folder / "manifest.json").read_text())["networks"]
        for channel, score in enumerate(network["scores"])
        if f"{network['name']}.scores" in tensors
    }
    assert written == {name: result.scores[name] for name in written}
    networks = load_bundle().manifest.networks
    assert written.keys() == {f"{network.name}/{score}" for network in networks for score in network.scores}
