"""No command tries to connect anywhere, or leaves an identifier or a queue of events to send later.

There are two downloads: ImageNet weights, which `train` fetches when it is told to start from them, and the
wasm runtime, which `app` has npm fetch unless it is given --packages.
"""

import json
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import cv2
import pytest
from cameras.footage import retina, rigged_bundle, write_video
from data import retinas
from training.clinic import write_clinic

from fundus_edge.app.runtime import download_packages
from fundus_edge.cli import main as fundus_edge
from fundus_runtime.bench.cli import main as edge_bench
from fundus_runtime.bundle import save_bundle

# A new command is one more row. {out} is the row's own output, and {NAME} is that of the row NAME.
COMMANDS = {
    "screen": "fundus-edge screen --sample --backend onnx --overlays {out}",
    "capture": "fundus-edge capture {video}",
    "station": "fundus-edge station --data {out} --port 0 --lan --backend onnx --camera {video}",
    "info": "fundus-edge info",
    "doctor": "fundus-edge doctor",
    "data": "fundus-edge data check {eyes}",
    "recipes": "fundus-edge recipes",
    "train": "fundus-edge train {clinic} --out {out} --size 64 --quick --budget 0.05 --no-match-eyes",
    "export": "fundus-edge export {train} --out {out} --method float16",
    "convert": "fundus-edge convert {own} {clinic} --labels healthy,scar --scale 0..1 --out {out} --steps 1",
    "portable": "fundus-edge portable --out {out}",
    "app": "fundus-edge app --packages {packages} --out {out}",
    "add-finding": "fundus-edge add-finding {eyes} --model {lenient} --out {out}",
    "calibrate": "fundus-edge calibrate {other_eyes} --sensitivity 0.5 --model {add-finding} --out {out}",
    "evaluate": "fundus-edge evaluate {other_eyes} --model {add-finding} --report {out}.html",
    "suggest": "fundus-edge suggest {eyes}/blots",
    "run": "edge-bench run --backend litert,onnx --queries 2 --seconds 0 --out {out}",
    "compare": "edge-bench compare {run} {run} --html {out}.html",
}
HARMLESS_FILES = {".keras/keras.json"}  # Keras's default settings

NO_NETWORK = Path(__file__).with_name("no_network.py")
UNSHARE = ["unshare", "--map-root-user", "--net", "--mount"]


def run_offline(folder, *command):
    """The attempts to connect, and the files that it left in an empty home."""
    (home := folder / "home").mkdir(parents=True, exist_ok=True)
    # Nothing else is passed on: this process has telemetry off already, and onnxruntime is silent under CI.
    environment = {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
    }
    report = folder / "attempts.json"
    wrapped = [*UNSHARE, sys.executable, NO_NETWORK, report, *command]
    done = subprocess.run(wrapped, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    files = {path.relative_to(home).as_posix() for path in home.rglob("*") if path.is_file()}
    return json.loads(report.read_text()), files - HARMLESS_FILES


def write_keras_model(path):
    """It gives every photograph the same answer."""
    from converters.models import KERAS

    layers = KERAS[3].layers
    pooled = [layers.Input((16, 16, 3)), layers.Conv2D(2, 3), layers.GlobalAveragePooling2D()]
    KERAS[3].Sequential([*pooled, layers.Dense(2, "softmax", kernel_initializer="zeros")]).save(path)
    return path


@pytest.fixture(scope="module")
def namespaces():
    try:
        subprocess.run([*UNSHARE, "mount", "-nt", "tmpfs", "none", "/run"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"this user cannot make network and mount namespaces here ({error})")


@pytest.fixture(scope="module")
def run_row(namespaces, tmp_path_factory):
    folder = tmp_path_factory.mktemp("offline")
    for seed in range(34):
        eye, label = retinas.retina(seed), "blots" if seed % 2 else "healthy"
        cv2.circle(eye, (140 + 3 * seed, 200), 50 * (seed % 2), (150, 230, 240), cv2.FILLED)
        retinas.save(folder / ("eyes" if seed < 12 else "other_eyes") / label / f"{seed}.jpg", eye)
    save_bundle(rigged_bundle(), folder / "lenient.fundus")
    download_packages(folder)
    inputs = {
        "eyes": folder / "eyes",
        "other_eyes": folder / "other_eyes",
        "lenient": folder / "lenient.fundus",
        "own": write_keras_model(folder / "own.keras"),
        "clinic": write_clinic(folder / "clinic"),
        "packages": folder,
        "video": write_video(folder / "sweep.avi", [retina()] * 3),
    }

    @cache
    def run(name):
        paths = inputs | {"out": folder / name / "out"}
        for earlier in COMMANDS.keys() & set(re.findall(r"{(.+?)}", COMMANDS[name])):
            run(earlier)
            paths[earlier] = folder / earlier / "out"
        return run_offline(folder / name, *(word.format_map(paths) for word in COMMANDS[name].split()))

    return run


def test_every_command_has_a_row():
    listed = {tuple(command.split()[:2]) for command in COMMANDS.values()}
    for program, group in ("fundus-edge", fundus_edge), ("edge-bench", edge_bench):
        assert {(program, name) for name in group.list_commands(None)} <= listed


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_tells_no_one(run_row, name):
    assert run_row(name) == ({}, set())


@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize("package", ["fundus_edge", "fundus_converters", "fundus_training"])
def test_a_program_that_imports_fundus_edge_first_is_silent_too(tmp_path, package):
    code = f"import {package}, onnxruntime, huggingface_hub.constants as hub\n"
    code += "assert hub.HF_HUB_DISABLE_TELEMETRY"
    assert run_offline(tmp_path, "python", "-c", code) == ({}, set())


@pytest.mark.usefixtures("namespaces")
def test_each_kind_of_attempt_would_be_noticed(tmp_path):
    """All of them are aimed at the namespace's own loopback, which has no route until it is up."""
    connect = "import socket; socket.socket().connect_ex(('127.0.0.1', 9))\n"
    look_up = "try: socket.getaddrinfo('nowhere.test', 80)\nexcept OSError: pass\n"
    write = "import pathlib; (pathlib.Path.home() / 'deviceid').touch()"
    attempts, files = run_offline(tmp_path, "python", "-c", connect + look_up + write)
    assert ({*attempts}, files) == ({"UdpOutDatagrams", "TcpAttemptFails"}, {"deviceid"})
    count = f"import runpy; print(*runpy.run_path({str(NO_NETWORK)!r})['attempts']())"
    unrouted = subprocess.run(
        [*UNSHARE, sys.executable, "-c", connect + count], capture_output=True, text=True
    )
    assert unrouted.stdout.split() == ["IpOutNoRoutes"]
