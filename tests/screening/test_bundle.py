import json
import zipfile

import numpy as np
import pytest

from fundus_runtime.builtin import BUILTIN_BUNDLE
from fundus_runtime.bundle import load_bundle, save_bundle
from fundus_runtime.errors import BundleError, FundusError


def rewritten(path, change):
    with zipfile.ZipFile(BUILTIN_BUNDLE) as source, zipfile.ZipFile(path, "w") as target:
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


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, files: manifest.update(format=99, novelty=1), "Upgrade"),
        (lambda manifest, files: files.update({"networks/fundus.tflite": b"other"}), "checksum"),
        (lambda manifest, files: files.pop("networks/disc.onnx"), "damaged"),
        (lambda manifest, files: manifest.pop("checksums"), "damaged"),
        (lambda manifest, files: manifest.update(signals=manifest["signals"][1:]), "gate"),
        (lambda manifest, files: manifest.update(signals=manifest["signals"][:7], masks=[]), "findings"),
        (lambda manifest, files: manifest["signals"][-1].update(threshold=float("nan")), "signal"),
        (lambda manifest, files: manifest["networks"][0].update(steps=["sharpen"]), "preprocessing"),
        (lambda manifest, files: manifest.update(networks=3), "damaged"),
    ],
)
def test_a_wrong_bundle_gets_its_cause(tmp_path, change, message):
    with pytest.raises(BundleError, match=message):
        load_bundle(rewritten(tmp_path / "b.fundus", change))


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
