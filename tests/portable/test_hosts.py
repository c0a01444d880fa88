"""The example hosts, as programs."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from portable.pictures import builtin_files, eye

from fundus_runtime.screener import Screener

HOSTS = Path(__file__).resolve().parents[2] / "examples" / "hosts"
ONNXRUNTIME = Path(sys.prefix, "onnxruntime")  # where scripts/test puts the C library


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    for name, content in builtin_files().items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture(scope="module")
def photographs(folder):
    """Their paths, and the SDK's decisions."""
    pictures = [np.pad(eye(900), ((0, 40), (400, 100), (0, 0))), eye(150)]
    for number, rgb in enumerate(pictures):
        Image.fromarray(rgb).save(folder / f"{number}.ppm")
    expected = {
        folder / f"{number}.ppm": Screener().screen(rgb).decision for number, rgb in enumerate(pictures)
    }
    assert len(set(expected.values())) == 2
    return expected


def first_line(*command):
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout.splitlines()[0]


def test_the_python_host_needs_no_fundus_edge(folder, photographs):
    hidden = "import sys, runpy; sys.modules.update(fundus_runtime=None, fundus_edge=None)"
    command = sys.executable, "-c", f"{hidden}; runpy.run_path(sys.argv.pop(1))", HOSTS / "screen.py", folder
    assert {path: first_line(*command, path) for path in photographs} == photographs


def test_the_c_host(folder, photographs):
    if not (header := next(ONNXRUNTIME.rglob("onnxruntime_c_api.h"), None)):
        pytest.skip("onnxruntime's C library is not here; scripts/test installs it where there is micromamba")
    library, program = ONNXRUNTIME / "lib", folder / "screen"
    flags = f"-I{header.parent}", f"-L{library}", f"-Wl,-rpath,{library}", "-lonnxruntime", "-lm"
    subprocess.run(["cc", "-O1", "-Wall", "-Werror", "-o", program, HOSTS / "screen.c", *flags], check=True)
    least_side = json.loads(builtin_files()["portable.json"])["screen"]["least_side"]
    command = program, folder / "locate.onnx", folder / "screen.onnx", str(least_side)
    assert {path: first_line(*command, path) for path in photographs} == photographs
