"""Every kind of bundle compiles, or is refused in plain words."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from backends.graphs import onnx_model, tflite_chain
from click.testing import CliRunner
from onnx import helper
from portable.pictures import builtin_files, eye

import fundus_edge
from fundus_converters.errors import ConversionError
from fundus_converters.pack import pack
from fundus_converters.portable import FILE_NAMES, _write, compile_portable
from fundus_converters.portable.check import check_files
from fundus_converters.portable.host import Host
from fundus_converters.portable.tensors import Tensor, picture_input, run_network
from fundus_edge.cli import main
from fundus_runtime.bundle import load_bundle, save_bundle
from fundus_runtime.manifest import Network, Probe, Readout, Signal
from fundus_runtime.screener import Screener

SCAR = Signal("scar", "finding", (Readout({"own/scar": 1.0}),), 0.99)


def own_bundle(view, kind="tflite", steps=(), keep=True, opset=13):
    """With a float network whose score is the mean of its input, so that a wrong frame shows."""
    if kind == "tflite":
        pixels = Tensor("input", (1, 64, 64, 3))
        content = _write({"scores": pixels.reshape(1, -1).mean() / 20 - 4}, None, kind)
    else:
        nodes = [
            helper.make_node("Flatten", ["pixels"], ["flat"]),
            helper.make_node("Gemm", ["flat", "weights", "bias"], ["scores"]),
        ]
        constants = {"weights": np.full((12288, 1), 1 / 12288 / 20, np.float32), "bias": np.float32([-4])}
        model = onnx.load_from_string(onnx_model(nodes, {"pixels": (np.float32, (1, 64, 64, 3))}, constants))
        model.opset_import[0].version = opset
        content = model.SerializeToString()
    network = Network(
        "own", view, 64, ("scar",), steps=steps, precision="float32", maps=False, features=False
    )
    return pack("own", [network], {f"networks/own.{kind}": content}, [SCAR], keep=keep)


def assert_same(bundle, rgb, *names):
    [kind] = bundle.formats[:1]
    host = Host(compile_portable(bundle, [kind]), kind)
    answer, result = host.screen(host.square(rgb)), Screener(bundle).screen(rgb)
    assert (answer["decision"], answer["findings"]) == (result.decision, tuple(result.findings))
    for name in names:
        assert answer["probabilities"][name] == pytest.approx(result.findings[name].probability, abs=0.03)


@pytest.mark.parametrize(
    "options",
    [
        {"view": "picture"},
        {"view": "picture", "kind": "onnx", "opset": 18},
        {"view": "field", "kind": "onnx", "opset": 11, "steps": ("ben_graham",), "keep": False},
        {"view": "disc", "keep": False},
    ],
    ids=str,
)
def test_a_developers_own_network(options):
    assert_same(own_bundle(**options), np.pad(eye(), ((0, 0), (130, 130), (0, 0))), "scar")


def test_a_model_of_the_disc_alone_reads_a_crop():
    assert_same(own_bundle("disc", keep=False), eye(1411)[470:810, 55:395].copy(), "scar")


def test_a_finding_that_was_added_as_a_probe():
    bundle = load_bundle()
    first, *others = bundle.manifest.networks
    with Screener(bundle).sessions() as sessions:
        count = sessions[first.name].run(eye(first.size), ["features"])["features"].shape[-1]
    probe = Probe(tuple(np.random.default_rng(0).normal(0, 0.05, count)), 0.3)
    added = Signal("added", "finding", (Readout({f"{first.name}/added": 1.0}),), 0.01)
    networks = (replace(first, probes={**first.probes, "added": probe}), *others)
    manifest = replace(bundle.manifest, networks=networks, signals=(*bundle.manifest.signals, added))
    assert_same(replace(bundle, manifest=manifest), eye(), "added")


def test_a_bundle_of_the_first_format():
    assert_same(load_bundle(Path(__file__).parents[1] / "screening" / "format_1.fundus"), eye())


def test_what_no_graph_can_hold_is_refused():
    custom = replace(load_bundle(), files={"networks/own.tflite": tflite_chain(["CUSTOM"])})
    with pytest.raises(ConversionError, match="custom operator"):
        _write(run_network("own", picture_input(8).astype(np.float32), {"scores": (1,)}), custom, "tflite")
    with pytest.raises(ConversionError, match="holds no tflite networks"):
        compile_portable(own_bundle("field", "onnx"), ["tflite"])


def test_files_that_differ_from_the_sdk_are_refused():
    bundle = load_bundle()
    signals = tuple(
        replace(signal, readouts=tuple(replace(one, bias=one.bias + 20) for one in signal.readouts))
        if signal == bundle.manifest.findings[0]
        else signal
        for signal in bundle.manifest.signals
    )
    with pytest.raises(ConversionError, match="differ from the SDK on the sample photograph"):
        check_files(
            builtin_files(), replace(bundle, manifest=replace(bundle.manifest, signals=signals)), "tflite"
        )


def test_the_command_replaces_files_only_when_told_and_leaves_none_of_another_model(tmp_path):
    folder, own = tmp_path / "graphs", tmp_path / "own.fundus"
    assert {path.name for path in fundus_edge.portable(out=folder)} == set(FILE_NAMES)
    save_bundle(own_bundle("field"), own)
    command = ["portable", "--model", str(own), "--out", str(folder)]
    refused = CliRunner().invoke(main, command)
    assert refused.exit_code == 1 and "--overwrite" in refused.output
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == builtin_files()
    assert "only as .tflite" in CliRunner().invoke(main, [*command, "--overwrite"]).output
    assert {path.name for path in folder.iterdir()} == {"portable.json", "locate.tflite", "screen.tflite"}
