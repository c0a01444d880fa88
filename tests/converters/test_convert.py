"""`fundus-edge convert`, and what works with its bundle."""

import json
import runpy
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from converters.models import KERAS
from converters.scars import MARKS, photograph, write_cases
from starlette.testclient import TestClient
from station.running import start_exam, upload

from fundus_converters.errors import ConversionError
from fundus_converters.onnx import to_onnx
from fundus_converters.parity import ParityError
from fundus_converters.tflite import convert_graph, trace
from fundus_edge import convert
from fundus_edge.cli import main
from fundus_edge.station.access import station_token
from fundus_edge.station.app import create_app
from fundus_edge.station.database import Database
from fundus_runtime.bench.cli import main as edge_bench
from fundus_runtime.bundle import load_bundle
from fundus_runtime.doctor import examine
from fundus_runtime.errors import BackendError, DataError, FundusError
from fundus_runtime.overlay import draw_overlay, encode_jpeg
from fundus_runtime.screener import Screener

keras, layers = KERAS[3], KERAS[3].layers
OPTIONS = {"labels": "healthy,scar", "scale": "0..1", "quick": True}


@pytest.fixture(scope="module", autouse=True)
def different_eyes():
    """Every photograph here is a copy of one retina, which matching would rightly make one eye."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fundus_edge.converting.group_cases", lambda cases, progress: cases)
        yield


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("data") / "clinic", 16)


def scar_model(*top):
    """Takes values from 0 to 1. Its first layer is positive only on a scar or a blot."""
    model = keras.Sequential([keras.Input((64, 64, 3)), layers.Conv2D(2, 1, activation="relu"), *top])
    model.layers[0].set_weights([255 * MARKS[0][None, None], MARKS[1]])
    return model


def scar_classifier():
    model = scar_model(layers.GlobalAveragePooling2D(), layers.Dense(2, "softmax"))
    model.layers[-1].set_weights([np.float32([[0, 60], [0, 0]]), np.float32([3, 0])])
    return model


def run(command, *arguments):
    done = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture(scope="module")
def converted(cases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    scar_classifier().save(folder / "mine.keras")
    options = ["--labels", "healthy, scar", "--scale", "0..1", "--out", folder / "mine.fundus", "--quick"]
    return folder / "mine.fundus", run(
        main, "convert", folder / "mine.keras", cases[0].path.parents[1], *options
    )


def test_it_says_what_it_understood_and_did(converted):
    for words in ("the whole picture", "NHWC", "a softmax", "quantization-aware training", "qat (ONNX)"):
        assert words in " ".join(converted[1].split())


@pytest.mark.parametrize("backend", ["litert", "onnx"])
def test_the_bundle_answers_as_the_model_does_beside_the_built_in_findings(converted, backend):
    screener, builtin, model = Screener(converted[0], backend), Screener(None, backend), scar_classifier()
    for seed, mark in enumerate([None, "scar"] * 2, 100):
        pixels, drawn = photograph(seed, mark)
        result = screener.screen(pixels)
        wanted = float(model(keras.ops.image.resize(pixels[None] / 255, (64, 64), antialias=True))[0, 1])
        assert result.findings["scar"].probability == pytest.approx(wanted, abs=0.1)
        assert result.findings["scar"].positive == bool(mark)
        assert builtin.screen(pixels).findings.items() <= result.findings.items()
        if mark:
            heat = result.activation_map("scar") > 0.5
            assert result.decision == "refer" and (heat & drawn).sum() > 0.8 * (heat | drawn).sum()


def test_the_bundle_is_behind_the_gate_and_credits_it(converted):
    from skimage.data import coffee

    result = Screener(converted[0]).screen(coffee())
    assert (result.decision, dict(result.findings)) == ("retake", {})
    card, builtin = load_bundle(converted[0]).manifest.card, load_bundle().manifest.card
    assert card["trained_on"] == builtin["trained_on"] and len(card["data"]) == 1 + len(builtin["data"])


def test_the_bundle_works_in_the_commands(converted, cases, tmp_path):
    model, data = ["--model", converted[0]], cases[0].path.parents[1]
    assert "scar" in run(main, "screen", cases[1].path, *model, "--overlays", tmp_path)
    figures = json.loads(run(main, "evaluate", data, *model, "--format", "json"))
    assert figures["findings"]["scar"]["auc"]["value"] == 1
    assert "quantization-aware" in run(main, "info", converted[0])
    run(edge_bench, "run", *model, "--queries", 2, "--seconds", 0, "--out", tmp_path / "bench.json")
    assert "own" in (tmp_path / "bench.json").read_text()
    assert "failed" not in {check.status for check in examine(converted[0])}


def test_the_bundle_works_in_the_station(converted, tmp_path):
    with closing(Database(tmp_path / "data", create=True)) as database:
        app = create_app(database, Screener(converted[0]), lambda: ["http://testserver/"], None)
        with TestClient(app, headers={"Authorization": f"Bearer {station_token(database)}"}) as client:
            photo = upload(client, start_exam(client), encode_jpeg(photograph(100, "scar")[0]), "left").json()
            assert photo["exam"]["decision"] == "refer" and "scar" in photo["signs"]
            assert client.get(f"/api/photos/{photo['id']}/overlay").status_code == 200


def test_the_steps_one_by_one_give_such_a_bundle_too(converted, cases, tmp_path, monkeypatch):
    arguments = [converted[0].with_suffix(".keras"), "clinic", "healthy,scar", tmp_path / "steps.fundus"]
    monkeypatch.setattr("sys.argv", ["", *map(str, arguments)])
    monkeypatch.setattr("fundus_runtime.evaluation.inputs.labelled_cases", lambda data: cases)
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "convert_in_steps.py"))
    screener = Screener(tmp_path / "steps.fundus", "onnx")
    results = [screener.screen(photograph(100, mark)[0]) for mark in (None, "scar")]
    assert [result.findings["scar"].positive for result in results] == [False, True]


def test_an_onnx_model_gives_an_int8_bundle_of_its_own_format_with_no_maps(cases, tmp_path):
    model = scar_classifier()
    flat = convert_graph(trace(lambda x: {"classes": model(x)}, (1, 64, 64, 3)))
    (tmp_path / "mine.onnx").write_bytes(to_onnx(flat.to_bytes()))
    done = convert(
        tmp_path / "mine.onnx", cases, tmp_path / "mine.fundus", only=True, view="field", **OPTIONS
    )
    assert (done.method, done.bundle.formats) == ("post-training", ["onnx"])
    screener, pixels = Screener(tmp_path / "mine.fundus"), photograph(100, "scar")[0]
    result = screener.screen(pixels)
    assert (result.decision, list(result.findings), result.activations) == ("refer", ["scar"], {})
    assert draw_overlay(result, pixels).any()
    with screener.sessions() as sessions:
        assert "QLinearConv" in {name for name, _ in sessions["own"].trace()}
    with pytest.raises(BackendError, match="--backend onnx"):
        Screener(tmp_path / "mine.fundus", "litert")


def test_a_segmenter_of_the_squashed_picture_outlines_in_place_and_moves_no_built_in_finding(cases, tmp_path):
    """Its disc is the scar, so it would move the built-in crop if anything could."""
    model = scar_model(layers.Conv2D(2, 1, activation="sigmoid"))
    model.layers[-1].set_weights([np.float32([[[[4, 4], [0, 0]]]]), np.float32([-2, -2])])
    options = OPTIONS | {"labels": ["disc", "cup"], "method": "post-training"}
    done = convert(model, cases[:8], tmp_path / "mine.fundus", **options)
    pixels, drawn = photograph(100, "scar")
    result = Screener(done.bundle).screen(pixels)
    assert (result.mask("disc") & drawn).sum() > 0.8 * (result.mask("disc") | drawn).sum()
    assert result.regions["disc"].circle()[2] == pytest.approx(2 * np.sqrt(drawn.sum() / np.pi), rel=0.1)
    assert result.cup_disc_ratio == 1 and result.findings == Screener().screen(pixels).findings
    assert "failed" not in {check.status for check in examine(done.bundle, "litert")}


def test_a_model_that_int8_wrecks_is_refused_or_stays_in_floating_point(cases, tmp_path):
    model = scar_classifier()
    # The second channel now dwarfs the first, which shares its range.
    model.layers[0].set_weights([255 * MARKS[0][None, None], np.float32([MARKS[1][0], 20_000])])
    with pytest.raises(ParityError, match="scar"):
        convert(model, cases, tmp_path / "mine.fundus", method="post-training", **OPTIONS)
    assert not (tmp_path / "mine.fundus").exists()
    done = convert(model, cases, tmp_path / "mine.fundus", steps=1, **OPTIONS)
    assert done.method == "float16" and "int8 failed the parity gate" in done.warnings[-1]


def test_wrong_words_are_caught_before_any_training(cases, converted, tmp_path):
    model, out = scar_classifier(), tmp_path / "mine.fundus"
    validation = [replace(case, split="validation") for case in cases]
    with pytest.raises(ConversionError, match=r"ranks scar backwards.*order of --labels"):
        convert(model, validation, out, **OPTIONS | {"labels": "scar,healthy"})
    with pytest.raises(DataError, match="answers 'glaucoma', but the data labels 'scar'"):
        convert(model, cases, out, **OPTIONS | {"labels": "healthy,glaucoma"})
    with pytest.raises(FundusError, match="exists"):
        convert(model, cases, converted[0], **OPTIONS)
    assert not out.exists()
