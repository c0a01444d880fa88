import json
import math
import zipfile
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from fundus_edge.cli import main
from fundus_runtime.builtin import BUILTIN_BUNDLE, SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import load_bundle, save_bundle
from fundus_runtime.card import card_text, model_card
from fundus_runtime.doctor import examine
from fundus_runtime.errors import BundleError, FundusError
from fundus_runtime.overlay import draw_overlay
from fundus_runtime.screener import Screener

# A network of a few random weights, with a probe and a mask, as version 0.1.0 wrote it.
FORMAT_1 = Path(__file__).with_name("format_1.fundus")
SMALL_SAMPLE = np.array(Image.open(SAMPLE_PHOTOGRAPH).reduce(6))


def rewritten(path, change):
    with zipfile.ZipFile(FORMAT_1) as source, zipfile.ZipFile(path, "w") as target:
        files = {name: source.read(name) for name in source.namelist()}
        manifest = json.loads(files["manifest.json"])
        change(manifest, files)
        for name, content in (files | {"manifest.json": json.dumps(manifest)}).items():
            target.writestr(name, content)
    return path


def test_a_bundle_saves_as_it_loaded(tmp_path):
    bundle = load_bundle()
    save_bundle(bundle, tmp_path / "copy.fundus")
    assert load_bundle(tmp_path / "copy.fundus") == bundle
    assert load_bundle(tmp_path / "copy.fundus").checksum == bundle.checksum
    with pytest.raises(FundusError, match="exists"):
        save_bundle(bundle, tmp_path / "copy.fundus")


def test_the_built_in_bundle_is_small():
    assert BUILTIN_BUNDLE.stat().st_size < 10_000_000


@pytest.mark.parametrize("backend", ["litert", "onnx"])
def test_a_bundle_of_format_1_opens_whole(tmp_path, backend):
    """The checksum and the answers are those that version 0.1.0 gave when it wrote the file."""
    bundle = load_bundle(FORMAT_1)
    assert bundle.checksum == "5e1121e9d5c01c6d0ba0d62af260bb90c35718e4a5c1d319313153db5408763b"
    assert bundle.manifest.card["trained_on"] == ["0123abcd"]
    result = Screener(bundle, backend).screen(SAMPLE_PHOTOGRAPH)
    found = {name: answer.probability for name, answer in (result.findings | result.details).items()}
    assert found == pytest.approx({"scar": 0.7109, "spots": 0.1197, "active": 0.9372}, abs=0.005)
    assert (result.decision, result.urgency) == ("refer", "urgent")
    assert result.mask("scar").mean() == pytest.approx(0.666, abs=0.01)
    assert result.activation_map("spots").max() > 0.5
    assert "failed" not in {check.status for check in examine(bundle, backend)}
    save_bundle(bundle, tmp_path / "copy.fundus")
    assert load_bundle(tmp_path / "copy.fundus").checksum == bundle.checksum


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, files: manifest.update(format=99, novelty=1), "Upgrade"),
        (lambda manifest, files: files.update({"networks/tiny.tflite": b"other"}), "checksum"),
        (lambda manifest, files: files.pop("networks/tiny.onnx"), "damaged"),
        (lambda manifest, files: manifest.pop("checksums"), "damaged"),
        (lambda manifest, files: manifest["signals"].pop(0), "gate"),
        (lambda manifest, files: manifest.update(signals=manifest["signals"][:2], masks=[]), "no findings"),
        (lambda manifest, files: manifest["signals"][2].update(threshold=30), "signal scar .* 0 to 1"),
        (lambda manifest, files: manifest["signals"][2].update(threshold="0.3"), r"signals\[2\].threshold"),
        (lambda manifest, files: manifest["signals"][2].update(treshold=0.1), "treshold is not a known key"),
        (lambda manifest, files: manifest["signals"][2].update(urgent="no"), "true or false"),
        (lambda manifest, files: manifest["networks"][0].update(steps=["sharpen"]), "unknown step sharpen"),
        (lambda manifest, files: manifest["networks"][0].update(size=64), "gives its size as 64"),
        (lambda manifest, files: manifest["networks"][0]["scores"].append("more"), "4 scores.* lists 5"),
        (lambda manifest, files: manifest.update(networks=3), "networks should be a list, not 3"),
        (lambda manifest, files: manifest["card"].update(limits="None."), "card.limits should be a list"),
    ],
)
def test_a_wrong_bundle_gets_its_cause(tmp_path, change, message):
    with pytest.raises(BundleError, match=message):
        Screener(rewritten(tmp_path / "b.fundus", change)).screen(SMALL_SAMPLE)


def places(value):
    """Every (container, key) in nested JSON."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


EDITS = [
    None,
    True,
    0,
    -1,
    2,
    0.5,
    10**400,
    1e308,
    math.nan,
    "",
    "tiny",
    "disc",
    "picture",
    "scar",
    "finding",
]
EDITS += ["dr_grade>=2", "\ud800", [], {}, [[]], ["scar"], [None], {"scar": 1}, {"tiny/scar": {}}, "remove"]


@pytest.mark.parametrize("seed", range(4))
def test_no_edit_of_a_manifest_gives_a_traceback(tmp_path, seed):
    random = Random(seed)

    def edit(manifest, files):
        container, key = random.choice(list(places(manifest)))
        if (value := random.choice(EDITS)) == "remove":
            del container[key]
        else:
            container[key] = value

    opened = 0
    for _ in range(150):
        with suppress(FundusError):
            bundle = load_bundle(rewritten(tmp_path / "b.fundus", edit))
            opened += 1
            json.dumps(model_card(bundle), allow_nan=False)
            card_text(bundle, full=True).encode()
            result = Screener(bundle, keep_features=True, keep_slopes=True).screen(SMALL_SAMPLE)
            assert result.findings or result.decision == "retake"
            json.dumps(result.to_dict(), allow_nan=False)
            draw_overlay(result, SMALL_SAMPLE, caption=False)
            if bundle.manifest.test_vectors != load_bundle(FORMAT_1).manifest.test_vectors:
                list(examine(bundle, "litert"))
    assert 10 < opened < 140


@pytest.mark.parametrize("text", ["", "{", '{"format": 1,}', "[]", "[" * 100_000], ids=lambda text: text[:20])
def test_a_manifest_that_is_no_json_object_is_named(tmp_path, text):
    with zipfile.ZipFile(tmp_path / "b.fundus", "w") as archive:
        archive.writestr("manifest.json", text)
    with pytest.raises(BundleError, match=r"in its manifest\.json"):
        load_bundle(tmp_path / "b.fundus")


@pytest.mark.parametrize(("kind", "name"), [("tflite", "a TFLite model"), ("onnx", "an ONNX model")])
def test_a_bare_network_is_sent_to_convert_and_not_called_damaged(tmp_path, kind, name):
    (tmp_path / "model").write_bytes(load_bundle(FORMAT_1).network("tiny", kind))
    done = CliRunner().invoke(main, ["screen", "--sample", "--model", str(tmp_path / "model")])
    assert done.exit_code == 1 and name in done.output and "fundus-edge convert" in done.output
    assert "damaged" not in done.output


def test_a_run_is_sent_to_export(tmp_path):
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(BundleError, match="fundus-edge export"):
        load_bundle(tmp_path)


@pytest.mark.parametrize("seed", range(12))
def test_a_cut_or_zeroed_bundle_is_refused(tmp_path, seed):
    content = bytearray(BUILTIN_BUNDLE.read_bytes())
    at = int(np.random.default_rng(seed).integers(len(content) - 4096))
    content[at : None if seed % 2 else at + 512] = b"" if seed % 2 else bytes(512)
    (tmp_path / "b.fundus").write_bytes(content)
    with pytest.raises(BundleError, match="damaged"):
        load_bundle(tmp_path / "b.fundus")


def test_a_missing_bundle_is_named(tmp_path):
    with pytest.raises(BundleError, match=r"nowhere\.fundus"):
        load_bundle(tmp_path / "nowhere.fundus")
