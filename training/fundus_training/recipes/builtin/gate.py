"""The built-in model's gate: what counts as a retina, and how poor a photograph may be."""

from dataclasses import replace

import numpy as np

from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.evaluation.thresholds import with_thresholds
from fundus_runtime.manifest import Manifest, Readout, Signal
from fundus_training.recipes.builtin.labels import is_clear

MIN_FIELD = 340  # pixels across
# The share of gradable validation photographs that each defect may send back, and its threshold's limits.
_NEEDLESS_RETAKES = {"poor_quality": 0.02, "hazy": 0.012}
_USUAL_NEEDLESS, _THRESHOLDS = 0.004, (0.03, 0.6)

# Each readout is for the networks that ran: both, the field's alone (no disc was found), or the disc's alone.
_RETINA = (
    Readout({"fundus/retina": 0.6, "disc/retina": 0.4}, -0.5),
    Readout({"fundus/retina": 0.75, "fundus/vessels": 0.25}, -1.5),
    Readout({"disc/retina": 1.0}),
)
# It takes more to be cleared than to be read.
_UNCLEAR = (
    Readout({"fundus/retina": -0.5, "fundus/vessels": -0.5}, 2.5),
    Readout({"disc/retina": -1.0}, 2.5),
)


def with_gate(validation: Predictions) -> Manifest:
    others = [signal for signal in validation.manifest.signals if signal.role != "retina"]
    signals = (Signal("retina", "retina", _RETINA), Signal("unclear", "defect", _UNCLEAR), *others)
    gated = validation.under(replace(validation.manifest, signals=signals, min_field=MIN_FIELD))
    clear = gated.where(lambda row: row.is_read and row.case.view == "field" and is_clear(row.case))
    thresholds = {}
    for name in (signal.name for signal in others if signal.role == "defect" and clear):
        bar = np.nanquantile(clear.probabilities(name), 1 - _NEEDLESS_RETAKES.get(name, _USUAL_NEEDLESS))
        thresholds[name] = round(float(np.clip(bar, *_THRESHOLDS)), 4)
    return with_thresholds(gated, thresholds)
