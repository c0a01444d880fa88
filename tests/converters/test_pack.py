"""What a new bundle keeps of the built-in model. The new network here is never run."""

from dataclasses import replace

import numpy as np
import pytest

from fundus_converters.errors import ConversionError
from fundus_converters.pack import inherit_card, pack
from fundus_runtime.bundle import load_bundle
from fundus_runtime.decision import decide
from fundus_runtime.manifest import Mask, Network, Readout, Signal

BUILTIN = load_bundle().manifest
FILES = {"networks/own.tflite": b"", "networks/own.onnx": b""}


def finding(name, label=""):
    return Signal(name, "finding", (Readout({f"own/{label or name}": 1.0}),), label=label)


def packed(*signals, masks=(), files=FILES, **options):
    network = Network("own", "field", 32, tuple(one.answers for one in signals), tuple(m.name for m in masks))
    return pack("new", [network], files, signals, masks, **options)


OWN = {
    "a new disease": [finding("scar")],
    "a built-in disease": [finding("toxoplasmosis"), finding("glaucoma")],
    "ungraded DR": [finding("diabetic_retinopathy")],
    "any DR": [finding("diabetic_retinopathy", "dr_grade>=1")],
    "referable DR under another name": [finding("referable", "dr_grade>=2")],
}


@pytest.mark.parametrize("name", OWN)
def test_no_eye_is_cleared_that_a_kept_finding_refers(name):
    manifest, random = packed(*OWN[name]).manifest, np.random.default_rng(0)
    labelled = {signal.answers for signal in OWN[name]}
    assert {one.answers for one in manifest.signals} == {one.answers for one in BUILTIN.signals} | labelled
    names = [score for network in manifest.networks for score in network.score_names]
    referred = 0
    for _ in range(300):
        scores = {name: -9.0 if name.startswith("own/") else random.normal(-5, 4) for name in names}
        scores |= {name: 9.0 for name in names if name.endswith(("retina", "vessels"))}
        before, after = decide(BUILTIN, scores), decide(manifest, scores)
        kept = [
            one for one in BUILTIN.findings if one.answers not in labelled and one.name in before.findings
        ]
        if any(before.findings[one.name].positive for one in kept):
            referred += 1
            assert after.decision == "refer"
        if "DR" not in name or name == "ungraded DR":
            assert after.grades == before.grades
    assert referred > 50


def test_details_and_masks_follow_the_finding_that_replaced_theirs():
    [old] = (signal.name for signal in BUILTIN.findings if signal.answers == "dr_grade>=2")
    masks = packed(finding("referable", "dr_grade>=2")).manifest.masks
    assert [one.of for one in masks] == ["referable" if one.of == old else one.of for one in BUILTIN.masks]


def test_a_data_sets_other_does_not_replace_the_catch_all(monkeypatch):
    bundle, last = load_bundle(), BUILTIN.findings[-1]
    signals = tuple(replace(one, catch_all=one is last) for one in BUILTIN.signals)
    bundle = replace(bundle, manifest=replace(BUILTIN, signals=signals))
    monkeypatch.setattr("fundus_converters.pack.load_bundle", lambda: bundle)
    [kept] = (one for one in packed(finding(last.name, last.label)).manifest.findings if one.catch_all)
    assert (kept.readouts, kept.threshold) == (last.readouts, last.threshold)


def test_alone_it_keeps_the_whole_gate_and_nothing_else():
    manifest = packed(finding("scar"), keep=False).manifest
    gate = [signal for signal in BUILTIN.signals if signal.role in ("retina", "defect", "side")]
    assert list(manifest.signals) == [*gate, finding("scar")]
    assert [mask.name for mask in manifest.masks] == ["disc"]


def test_a_bundle_holds_only_the_formats_of_its_new_networks():
    bundle = packed(finding("scar"), files={"networks/own.onnx": b""})
    assert bundle.formats == ["onnx"] and all(name.endswith(".onnx") for name in bundle.files)


def test_what_cannot_be_packed_is_explained():
    with pytest.raises(ConversionError, match="'glare'"):
        packed(finding("glare"))
    with pytest.raises(ConversionError, match="clear every eye"):
        packed(masks=[Mask("scar", ("own",))], keep=False)


def test_the_card_inherits_credits_terms_and_training_files_once():
    own = {"data": [{"name": "clinic", "photographs": 3}], "trained_on": ["ffffffff"]}
    card = inherit_card(own)
    assert card == inherit_card(card) and card["data"][0] == own["data"][0]
    assert [one.get("terms") for one in card["data"][1:]] == [
        one.get("terms") for one in BUILTIN.card["data"]
    ]
    assert set(card["trained_on"]) == {"ffffffff", *BUILTIN.card["trained_on"]}
