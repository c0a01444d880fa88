import os
from copy import deepcopy
from dataclasses import replace

import pytest
from click.testing import CliRunner

from fundus_edge.cli import main
from fundus_runtime.bundle import load_bundle, save_bundle
from fundus_runtime.doctor import examine
from fundus_runtime.errors import BundleError


@pytest.fixture
def bundle():
    """The built-in model, with test vectors that a test may spoil."""
    loaded = load_bundle()
    return replace(
        loaded, manifest=replace(loaded.manifest, test_vectors=deepcopy(loaded.manifest.test_vectors))
    )


def failures(bundle):
    return [check.name for check in examine(bundle, "litert") if check.status == "failed"]


def test_the_built_in_model_passes_on_every_installed_backend():
    done = CliRunner().invoke(main, ["doctor"])
    assert done.exit_code == 0, done.output
    for backend in ("litert", "onnx"):
        for part in ("fundus", "disc", "sample photograph"):
            assert f"ok      {backend}: {part}: " in done.output


def test_a_network_that_drifts_fails_the_command(bundle, tmp_path):
    vector = bundle.manifest.test_vectors["networks"]["disc"]
    vector["scores"][-1] += 2.1 * vector["tolerance"]
    save_bundle(bundle, tmp_path / "drifted.fundus")
    done = CliRunner().invoke(
        main, ["doctor", "--backend", "litert", "--model", str(tmp_path / "drifted.fundus")]
    )
    assert done.exit_code == 1
    assert "failed  litert: disc" in done.output
    assert "ok      litert: fundus" in done.output


def test_a_different_probability_fails(bundle):
    probabilities = bundle.manifest.test_vectors["sample"]["probabilities"]
    probabilities["glaucoma"] = (probabilities["glaucoma"] + 0.5) % 1
    assert failures(bundle) == ["litert: sample photograph"]


def test_a_different_decision_does_not_pass(bundle):
    bundle.manifest.test_vectors["sample"]["decision"] = "error"
    assert list(examine(bundle, "litert"))[-1].status in ("failed", "warning")


def test_a_bundle_without_vectors_is_not_called_sound(bundle):
    bundle.manifest.test_vectors.clear()
    assert failures(bundle) == ["litert: fundus", "litert: disc"]


def test_malformed_vectors_are_a_clear_error(bundle):
    bundle.manifest.test_vectors["networks"]["fundus"]["scores"].pop()
    with pytest.raises(BundleError, match="malformed"):
        failures(bundle)


@pytest.mark.parametrize(
    ("bits", "words"),
    [("0x50000", "under-voltage, throttling. Change its supply"), ("0x80000", "a fan"), ("0x0", None)],
)
def test_what_a_pi_has_suffered_since_it_started_is_reported(tmp_path, monkeypatch, bits, words):
    (tmp_path / "vcgencmd").write_text(f"#!/bin/sh\necho throttled={bits}")
    (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    output = CliRunner().invoke(main, ["doctor", "--backend", "litert"]).output
    if words:
        assert words in output and "see the warnings above" in output
    else:
        assert "Since it started" not in output


def test_a_delegate_that_cannot_load_fails():
    done = CliRunner().invoke(main, ["doctor", "--delegate", "absent.so"])
    assert done.exit_code == 1
    assert "Cannot load the delegate absent.so" in done.output
