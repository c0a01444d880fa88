from dataclasses import replace

import numpy as np
import pytest
from converters.scars import draw, scar_network, write_cases

from fundus_converters.finish import finish
from fundus_converters.onnx import to_onnx
from fundus_converters.pack import pack
from fundus_converters.parity import FLOAT, ParityError, Screened, check_parity
from fundus_converters.quantize import quantize
from fundus_converters.tflite import to_tflite
from fundus_runtime.data import Case
from fundus_runtime.doctor import examine
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.manifest import Mask, Network, Readout, Signal

SCAR = Signal("scar", "finding", (Readout({"own/scar": 1.0}),))
NETWORK = Network("own", "field", 32, ("scar",), ("scar",), maps=False, features=False)


def bundle_of(tflite, **others):
    files = {f"networks/own.{kind}": content for kind, content in {"tflite": tflite, **others}.items()}
    return pack("scars", [NETWORK], files, [SCAR], [Mask("scar", ("own",), "scar")])


def test_a_sound_conversion_passes_and_a_weakened_one_is_refused(tmp_path):
    import tf_keras

    cases, original = write_cases(tmp_path, 6), to_tflite(scar_network(tf_keras))
    int8 = quantize(original, draw, method="post-training").content
    options = {"own": ["own"], "validation": cases[:4], "test": cases[4:], "method": "int8"}
    done = finish(bundle_of(int8, onnx=to_onnx(int8)), bundle_of(original), **options)
    assert [(row.output, list(row.values)) for row in done.parity.rows] == [
        (output, [FLOAT, "int8", "int8 (ONNX)"]) for output in ("scar", "scar mask", "decision", "decision")
    ]
    card = done.bundle.manifest.card
    assert card["parity"]["passed"] and card["evaluation"]["photographs"] == 2 and card["trained_on"]
    assert "failed" not in {check.status for check in examine(done.bundle)}

    weak = to_tflite(scar_network(tf_keras, gain=0.1))
    with pytest.raises(ParityError, match=r"(?s)int8: scar probability distance.*scar mask") as refused:
        finish(bundle_of(weak), bundle_of(original), **options)
    assert "(misses)" in str(refused.value.report)


def failures(wanted, found, signals=(SCAR,), other=-9.0):
    """Of one variant's logits against the float model's."""
    cases = [Case(f"{i}.jpg", f"{i}", "made", f"{i}", {"scar": bool(i % 2)}) for i in range(len(wanted))]
    tables = {
        name: Predictions.from_scores(
            signals, cases, ({"own/scar": one, "lent/amd": other} for one in logits)
        )
        for name, logits in {FLOAT: wanted, "int8": found}.items()
    }
    report = check_parity(Screened(frozenset({"own"}), tables, {}), tables[FLOAT].manifest, ["int8"])
    return {row.measure for row in report.rows if not row.passes("int8")}


LOGITS = np.random.default_rng(0).normal(np.arange(200) % 2 * 4 - 2, 1.5)


def test_rounding_noise_passes():
    assert not failures(LOGITS, LOGITS + np.random.default_rng(1).normal(0, 0.1, 200))


def test_a_shift_that_keeps_the_auc_but_changes_decisions_is_refused():
    assert failures(LOGITS, LOGITS - 0.9) == {"share changed"}


def test_one_clear_referral_that_is_lost_is_refused():
    lost = np.where(np.arange(200) == np.abs(LOGITS - 1.5).argmin(), -0.1, LOGITS)
    assert failures(LOGITS, lost) == {"clear referrals lost"}


def test_a_kept_finding_that_refers_everybody_hides_no_change():
    amd = replace(SCAR, name="amd", readouts=(Readout({"lent/amd": 1.0}),))
    assert failures(LOGITS, LOGITS - 0.9, (SCAR, amd), other=9.0) == {"share changed"}


def test_a_loss_of_auc_is_refused():
    assert "AUC" in failures(LOGITS, LOGITS + np.random.default_rng(1).normal(0, 1.5, 200))
